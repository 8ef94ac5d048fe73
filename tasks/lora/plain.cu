// A block for each row, with a thread for each of its low-rank values, and then for each of its results.
//
// hone: launch lora<<<rows, 256>>>(y, x, ids, down, up, inputs, outputs, rank, scale)
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

__global__ void lora(bf16* y, const bf16* x, const int* ids, const bf16* down, const bf16* up, int inputs, int outputs,
                     int rank, float scale) {
  __shared__ float low[64];
  const long row = blockIdx.x, id = ids[row];
  if (id < 0) return;
  if (const int r = threadIdx.x; r < rank) {
    float sum = 0;
    for (int p = 0; p < inputs; ++p) sum += float(down[(id * rank + r) * inputs + p]) * float(x[row * inputs + p]);
    low[r] = sum * scale;
  }
  __syncthreads();
  for (int col = threadIdx.x; col < outputs; col += blockDim.x) {
    float sum = y[row * outputs + col];
    for (int r = 0; r < rank; ++r) sum += float(up[(id * outputs + col) * rank + r]) * low[r];
    y[row * outputs + col] = sum;
  }
}
