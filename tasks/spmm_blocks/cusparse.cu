// cuSPARSE's product of a blocked-ELL matrix, which runs on the tensor cores.
//
// hone: arch sm_80+
// hone: flags -lcusparse
// hone: scratch u8 workspace[1048576]
// hone: setup create_handle()
// hone: entry run(y, columns, values, x, 64 * block_rows, 64 * block_cols, 64 * listed, width, workspace, 1048576, stream)
#include <cusparse.h>

#include <cstdio>
#include <cstdlib>
#include <initializer_list>

static cusparseHandle_t handle;

static void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) std::fprintf(stderr, "%s\n", cusparseGetErrorString(status)), std::abort();
}

extern "C" void create_handle() {
  if (!handle) check(cusparseCreate(&handle));
}

extern "C" void run(void* y, const int* columns, const void* values, const void* x, int rows, int cols, int stored_cols,
                    int width, void* workspace, size_t bytes, cudaStream_t stream) {
  const float one = 1, zero = 0;
  cusparseConstSpMatDescr_t a;
  cusparseConstDnMatDescr_t in;
  cusparseDnMatDescr_t out;
  check(cusparseSetStream(handle, stream));
  check(cusparseCreateConstBlockedEll(&a, rows, cols, 64, stored_cols, columns, values, CUSPARSE_INDEX_32I,
                                      CUSPARSE_INDEX_BASE_ZERO, CUDA_R_16BF));
  check(cusparseCreateConstDnMat(&in, cols, width, width, x, CUDA_R_16BF, CUSPARSE_ORDER_ROW));
  check(cusparseCreateDnMat(&out, rows, width, width, y, CUDA_R_16BF, CUSPARSE_ORDER_ROW));
  constexpr cusparseOperation_t kAsItIs = CUSPARSE_OPERATION_NON_TRANSPOSE;
  constexpr cusparseSpMMAlg_t kAlgorithm = CUSPARSE_SPMM_BLOCKED_ELL_ALG1;
  size_t needed = 0;
  check(cusparseSpMM_bufferSize(handle, kAsItIs, kAsItIs, &one, a, in, &zero, out, CUDA_R_32F, kAlgorithm, &needed));
  if (needed > bytes) check(CUSPARSE_STATUS_INSUFFICIENT_RESOURCES);
  check(cusparseSpMM(handle, kAsItIs, kAsItIs, &one, a, in, &zero, out, CUDA_R_32F, kAlgorithm, workspace));
  for (const cusparseConstDnMatDescr_t dense : {in, cusparseConstDnMatDescr_t{out}}) check(cusparseDestroyDnMat(dense));
  check(cusparseDestroySpMat(a));
}
