#include "from_the_peak.hpp"

// hone: each i < n
void reference(long i, real* y, const real* v, const real* x) { y[i] = log_bessel_from_the_peak(v[i], x[i]); }
