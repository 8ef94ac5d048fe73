extern "C" void chain(float* y, const float* x, int n, int links, float one, float zero) {
#pragma omp parallel for
  for (int i = 0; i < n; ++i) {
    float value = x[i];
    for (int link = 0; link < links; ++link) value = value * one + zero;
    y[i] = 2 * value;
  }
}
