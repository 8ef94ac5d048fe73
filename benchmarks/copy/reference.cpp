// hone: each i < rows * cols
void reference(long i, real* y, const real* x) { y[i] = x[i]; }
