// OpenBLAS, on its own threads.
//
// hone: flags -lopenblas
// hone: entry run(c, a, b, m, n, k)
#include <cblas.h>

extern "C" void run(float* c, const float* a, const float* b, int m, int n, int k) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, k, 1, a, k, b, n, 0, c, n);
}
