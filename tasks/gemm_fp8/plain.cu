// A thread for each element of c.
//
// hone: launch gemm_fp8<<<dim3(cdiv(n, 16), cdiv(m, 16)), dim3(16, 16)>>>(c, a, a_scales, b, b_scales, m, n, k)
#include <cuda_bf16.h>
#include <cuda_fp8.h>

__global__ void gemm_fp8(__nv_bfloat16* c, const __nv_fp8_e4m3* a, const float* a_scales, const __nv_fp8_e4m3* b,
                         const float* b_scales, int m, int n, int k) {
  const long row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || col >= n) return;
  const int blocks = (k + 127) / 128;
  float sum = 0;
  for (int block = 0; block < blocks; ++block) {
    float dot = 0;
    for (int p = 128 * block; p < min(128 * block + 128, k); ++p) dot += float(a[row * k + p]) * float(b[col * k + p]);
    sum += dot * a_scales[block * m + row] * b_scales[col / 128 * blocks + block];
  }
  c[row * n + col] = sum;
}
