// One block per row, and one thread per output of a layer. The row stays in shared memory.
//
// hone: launch mlp<<<rows, width>>>(y, x, weights, biases, layers, width)
#include <cuda_bf16.h>

__global__ void mlp(__nv_bfloat16* y, const __nv_bfloat16* x, const __nv_bfloat16* weights, const __nv_bfloat16* biases,
                    int layers, int width) {
  __shared__ float row[128];
  const size_t own = size_t{blockIdx.x} * width + threadIdx.x;
  float value = float(x[own]);
  for (int layer = 0; layer < layers; ++layer) {
    row[threadIdx.x] = layer == 0 ? value : fmaxf(value, 0);
    __syncthreads();
    const int output = layer * width + threadIdx.x;
    value = float(biases[output]);
    for (int p = 0; p < width; ++p) value += row[p] * float(weights[output * width + p]);
    __syncthreads();
  }
  y[own] = __float2bfloat16(value);
}
