// A large matrix product through cuBLASLt, on random data: zeros draw less power, and so run faster than work does.
//
// hone: tune FORMAT = bf16, tf32, fp8, f64
// hone: define SIDE = FORMAT == f64 ? 4096 : 8192
// hone: define WORK = 2 * SIDE * SIDE * SIDE
// hone: scratch u8 workspace[32 << 20]
// hone: flags -lcublasLt
// hone: setup plan(32 << 20)
// hone: entry multiply(y, x, workspace, 32 << 20, stream)
#include <cublasLt.h>

#include <stdexcept>

struct Format {
  cudaDataType in, out, scale;
  cublasComputeType_t compute;
  size_t bytes;
};

constexpr Format bf16 = {CUDA_R_16BF, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 2};
constexpr Format tf32 = {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 4};
constexpr Format fp8 = {CUDA_R_8F_E4M3, CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F, 1};
constexpr Format f64 = {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F, 8};

static cublasLtHandle_t handle;
static cublasLtMatmulDesc_t product;
static cublasLtMatrixLayout_t in, out;
static cublasLtMatmulHeuristicResult_t choice;

static void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasLtGetStatusString(status));
}

void plan(size_t workspace_bytes) {
  const cublasOperation_t transposed = CUBLAS_OP_T;
  const signed char fast_sums = FORMAT.bytes == 1;
  check(cublasLtCreate(&handle));
  check(cublasLtMatmulDescCreate(&product, FORMAT.compute, FORMAT.scale));
  check(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_TRANSA, &transposed, sizeof transposed));
  check(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast_sums, sizeof fast_sums));
  check(cublasLtMatrixLayoutCreate(&in, FORMAT.in, SIDE, SIDE, SIDE));
  check(cublasLtMatrixLayoutCreate(&out, FORMAT.out, SIDE, SIDE, SIDE));

  cublasLtMatmulPreference_t wishes;
  check(cublasLtMatmulPreferenceCreate(&wishes));
  check(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace_bytes,
                                             sizeof workspace_bytes));
  int found = 0;
  check(cublasLtMatmulAlgoGetHeuristic(handle, product, in, in, out, out, wishes, 1, &choice, &found));
  if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED);
}

void multiply(void* c, const char* a, void* workspace, size_t workspace_bytes, cudaStream_t stream) {
  const char* b = a + FORMAT.bytes * SIDE * SIDE;
  const float one = 1;
  const double wide_one = 1, zero = 0;  // zero has the same bits in both types
  const void* alpha = FORMAT.bytes == 8 ? static_cast<const void*>(&wide_one) : &one;
  check(cublasLtMatmul(handle, product, alpha, a, in, b, in, &zero, c, out, c, out, &choice.algo, workspace,
                       workspace_bytes, stream));
}
