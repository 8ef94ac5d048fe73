// cuSPARSE's product of two sparse matrices. It asks for its workspaces as it goes, and they are kept between calls.
//
// hone: flags -lcusparse
// hone: setup create_handle()
// hone: entry run(c_offsets, c_columns, c_values, a_offsets, a_columns, a_values, b_offsets, b_columns, b_values, rows, inner, cols, length, stream)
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

struct Workspace {
  void* memory = nullptr;
  size_t bytes = 0;

  void* with(size_t needed) {
    if (needed <= bytes && memory) return memory;
    cudaFree(memory);
    if (cudaMalloc(&memory, bytes = needed + needed / 8 + 256) != cudaSuccess) check(CUSPARSE_STATUS_ALLOC_FAILED);
    return memory;
  }
};

static cusparseSpMatDescr_t csr(int rows, int cols, int entries, int* offsets, int* columns, float* values) {
  cusparseSpMatDescr_t matrix;
  check(cusparseCreateCsr(&matrix, rows, cols, entries, offsets, columns, values, CUSPARSE_INDEX_32I,
                          CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  return matrix;
}

extern "C" void run(int* c_offsets, int* c_columns, float* c_values, int* a_offsets, int* a_columns, float* a_values,
                    int* b_offsets, int* b_columns, float* b_values, int rows, int inner, int cols, int length,
                    cudaStream_t stream) {
  static Workspace for_estimate, for_product;
  const float one = 1, zero = 0;
  const auto a = csr(rows, inner, rows * length, a_offsets, a_columns, a_values);
  const auto b = csr(inner, cols, inner * length, b_offsets, b_columns, b_values);
  const auto c = csr(rows, cols, 0, c_offsets, nullptr, nullptr);
  cusparseSpGEMMDescr_t product;
  check(cusparseSetStream(handle, stream));
  check(cusparseSpGEMM_createDescr(&product));
  const auto call = [&](auto function, auto... workspace) {
    check(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a, b, &zero, c,
                   CUDA_R_32F, CUSPARSE_SPGEMM_DEFAULT, product, workspace...));
  };
  const auto call_in = [&](Workspace& workspace, auto function) {
    size_t needed = 0;
    call(function, &needed, nullptr);
    call(function, &needed, workspace.with(needed));
  };
  call_in(for_estimate, cusparseSpGEMM_workEstimation);
  call_in(for_product, cusparseSpGEMM_compute);
  check(cusparseCsrSetPointers(c, c_offsets, c_columns, c_values));
  call(cusparseSpGEMM_copy);
  check(cusparseSpGEMM_destroyDescr(product));
  for (const auto matrix : {a, b, c}) check(cusparseDestroySpMat(matrix));
}
