// cuBLAS in true single precision: its default math mode does not use TF32. It is column-major, so it
// is asked for the transpose, c' = b' a', which has the same bytes.
//
// hone: flags -lcublas
// hone: setup create_handle()
// hone: entry run(c, a, b, m, n, k, stream)
#include <cublas_v2.h>

#include <cstdio>
#include <cstdlib>

static cublasHandle_t handle;

static void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  std::fprintf(stderr, "cuBLAS: %s\n", cublasGetStatusString(status));
  std::abort();
}

extern "C" void create_handle() {
  if (!handle) check(cublasCreate(&handle));
}

extern "C" void run(float* c, const float* a, const float* b, int m, int n, int k, cudaStream_t stream) {
  const float one = 1, zero = 0;
  check(cublasSetStream(handle, stream));
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, n, a, k, &zero, c, n));
}
