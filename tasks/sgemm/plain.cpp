// The rows of c are shared among the cores. Each is a weighted sum of the rows of b, so the inner
// loop runs along memory.
extern "C" void sgemm(float* c, const float* a, const float* b, int m, int n, int k) {
#pragma omp parallel for
  for (long i = 0; i < m; ++i) {
    for (long j = 0; j < n; ++j) c[i * n + j] = 0;
    for (long p = 0; p < k; ++p) {
      for (long j = 0; j < n; ++j) c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
  }
}
