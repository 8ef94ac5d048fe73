// One thread per element of c, which picks from b's row what a's has kept.
//
// hone: launch gemm<<<dim3(cdiv(m, 16), cdiv(n, 16)), dim3(16, 16)>>>(c, kept, positions, b, m, n, k)
#include <cuda_bf16.h>

__global__ void gemm(__nv_bfloat16* c, const __nv_bfloat16* kept, const unsigned short* positions,
                     const __nv_bfloat16* b, int m, int n, int k) {
  const size_t row = blockIdx.x * 16 + threadIdx.x, col = blockIdx.y * 16 + threadIdx.y;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (int i = 0; i < k / 2; ++i) {
    const int p = i / 2 * 4 + (positions[row * (k / 16) + i / 8] >> i % 8 * 2 & 3);
    sum += float(kept[row * (k / 2) + i]) * float(b[col * k + p]);
  }
  c[row * n + col] = __float2bfloat16(sum);
}
