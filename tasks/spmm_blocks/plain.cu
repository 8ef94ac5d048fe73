// One thread per element of y.
//
// hone: launch spmm<<<dim3(64 * block_rows, cdiv(width, 128)), 128>>>(y, columns, values, x, listed, width)
#include <cuda_bf16.h>

__global__ void spmm(__nv_bfloat16* y, const int* columns, const __nv_bfloat16* values, const __nv_bfloat16* x,
                     int listed, int width) {
  const size_t row = blockIdx.x, col = blockIdx.y * blockDim.x + threadIdx.x;
  if (col >= width) return;
  float sum = 0;
  for (int i = 0; i < 64 * listed; ++i) {
    const size_t depth = 64 * columns[row / 64 * listed + i / 64] + i % 64;
    sum += float(values[row * 64 * listed + i]) * float(x[depth * width + col]);
  }
  y[row * width + col] = __float2bfloat16(sum);
}
