// A vendor's matrix product behind one function, for generated kernels: cuBLAS under nvcc, and CBLAS elsewhere.
#ifndef HONE_BLAS_HPP
#define HONE_BLAS_HPP

#include <type_traits>

#ifdef __CUDACC__
#include <cublas_v2.h>

#include <cstdio>
#include <map>
#else
#include <cblas.h>
#endif

namespace hone::blas {

struct Sizes {
  long layers, rows, columns, depth;
};

/// Which elements of a matrix lie side by side.
enum class Major { row, column };

/// A stack of matrices. `pitch` elements lie between the starts of a matrix's rows, or of its columns.
template <class T>
struct Matrices {
  T* data;
  Major major;
  long pitch;
  long layer_stride;

  Matrices transposed() const { return {data, major == Major::row ? Major::column : Major::row, pitch, layer_stride}; }
};

template <class T>
Matrices<T> by_rows(T* data, long pitch, long layer_stride = 0) {
  return {data, Major::row, pitch, layer_stride};
}

template <class T>
Matrices<T> by_columns(T* data, long pitch, long layer_stride = 0) {
  return {data, Major::column, pitch, layer_stride};
}

/// Whether the operands of a product in f32 may be rounded to tf32.
enum class Rounding { none, tf32 };

#ifdef __CUDACC__

/// The functions of a `launch` line, for the host code that takes its place.
constexpr long cdiv(long a, long b) { return a / b + (a % b > 0); }
constexpr long min(long a, long b) { return a < b ? a : b; }
constexpr long max(long a, long b) { return a < b ? b : a; }

namespace detail {

/// An entry returns no status, but its caller looks at CUDA's last error. So a failure leaves one there.
inline bool succeeds(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return true;
  std::fprintf(stderr, "cuBLAS: %s\n", cublasGetStatusString(status));
  cudaSetDevice(-1);
  return false;
}

/// Each thread has one for each device, since a handle keeps the stream.
inline cublasHandle_t handle() {
  thread_local std::map<int, cublasHandle_t> handles;
  int device = 0;
  cudaGetDevice(&device);
  cublasHandle_t& own = handles[device];
  if (own == nullptr && succeeds(cublasCreate(&own)))
    succeeds(cublasSetMathMode(own, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
  return own;
}

template <class T>
constexpr cudaDataType kType = std::is_same_v<T, double>   ? CUDA_R_64F
                               : std::is_same_v<T, float>  ? CUDA_R_32F
                               : std::is_same_v<T, __half> ? CUDA_R_16F
                                                           : CUDA_R_16BF;

template <class Out, class In>
void multiply_by_columns(Sizes sizes, Matrices<Out> result, Matrices<const In> left, Matrices<const In> right,
                         Rounding rounding) {
  constexpr bool kIsDouble = std::is_same_v<In, double>;
  const std::conditional_t<kIsDouble, double, float> one = 1, zero = 0;
  const auto operation = [](Major major) { return major == Major::column ? CUBLAS_OP_N : CUBLAS_OP_T; };
  const cublasComputeType_t arithmetic = kIsDouble                    ? CUBLAS_COMPUTE_64F
                                         : rounding == Rounding::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                      : CUBLAS_COMPUTE_32F;
  succeeds(cublasGemmStridedBatchedEx(
      handle(), operation(left.major), operation(right.major), sizes.rows, sizes.columns, sizes.depth, &one, left.data,
      kType<In>, left.pitch, left.layer_stride, right.data, kType<In>, right.pitch, right.layer_stride, &zero,
      result.data, kType<Out>, result.pitch, result.layer_stride, sizes.layers, arithmetic, CUBLAS_GEMM_DEFAULT));
}

}  // namespace detail

/// This thread's products go on it from now on.
inline void use_stream(cudaStream_t stream) { detail::succeeds(cublasSetStream(detail::handle(), stream)); }

#else

namespace detail {

template <class T>
void multiply_by_columns(Sizes sizes, Matrices<T> result, Matrices<const T> left, Matrices<const T> right,
                         Rounding /*rounding*/) {
  const auto gemm = [](auto... arguments) {
    if constexpr (std::is_same_v<T, double>) {
      cblas_dgemm(arguments...);
    } else {
      cblas_sgemm(arguments...);
    }
  };
  const auto operation = [](Major major) { return major == Major::column ? CblasNoTrans : CblasTrans; };
  for (long layer = 0; layer < sizes.layers; ++layer) {
    gemm(CblasColMajor, operation(left.major), operation(right.major), sizes.rows, sizes.columns, sizes.depth, 1,
         left.data + layer * left.layer_stride, left.pitch, right.data + layer * right.layer_stride, right.pitch, 0,
         result.data + layer * result.layer_stride, result.pitch);
  }
}

}  // namespace detail

#endif

/// `result = left * right` in each layer. Sizes and pitches must be from 1 to 2^31 - 1.
template <class Out, class In>
void multiply(Sizes sizes, Matrices<Out> result, Matrices<const In> left, Matrices<const In> right,
              Rounding rounding = Rounding::none) {
  if (result.major == Major::column) return detail::multiply_by_columns(sizes, result, left, right, rounding);
  detail::multiply_by_columns({sizes.layers, sizes.columns, sizes.rows, sizes.depth}, result.transposed(),
                              right.transposed(), left.transposed(), rounding);
}

}  // namespace hone::blas

#endif
