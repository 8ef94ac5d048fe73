// A warp for each element of y. Each lane takes a byte at a time.
//
// hone: launch gemm_int4<<<dim3(cdiv(n, 8), m), dim3(32, 8)>>>(y, x, w, scales, n, k)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

__global__ void gemm_int4(bf16* y, const bf16* x, const signed char* w, const bf16* scales, int n, int k) {
  const long row = blockIdx.y, col = blockIdx.x * blockDim.y + threadIdx.y;
  if (col >= n) return;
  float sum = 0;
  for (int p = 2 * threadIdx.x; p < k; p += 64) {
    const int both = w[(col * k + p) / 2], first = (both & 7) - (both & 8), second = both >> 4;
    sum += (first * float(x[row * k + p]) + second * float(x[row * k + p + 1])) * float(scales[(col * k + p) / 128]);
  }
  sum = hone::warp_reduce(sum);
  if (threadIdx.x == 0) y[row * n + col] = sum;
}
