// A warp for each activation of each choice, and then for each element of y.
//
// hone: scratch f32 activations[tokens * top, ffn]
// hone: launch activate<<<dim3(tokens * top, ffn / 8), dim3(32, 8)>>>(activations, x, choices, w_gated, top, hidden, ffn)
// hone: launch combine<<<dim3(tokens, hidden / 8), dim3(32, 8)>>>(y, activations, choices, shares, w_down, top, hidden, ffn)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

template <class Element>
__device__ float dot(const bf16* weights, const Element* values, int length) {
  float sum = 0;
  for (int p = threadIdx.x; p < length; p += 32) sum += float(weights[p]) * float(values[p]);
  return hone::warp_reduce(sum);
}

__global__ void activate(float* activations, const bf16* x, const int* choices, const bf16* w_gated, int top,
                         int hidden, int ffn) {
  const long slot = blockIdx.x, col = blockIdx.y * 8 + threadIdx.y, row = 2L * choices[slot] * ffn + col;
  const bf16* token = x + slot / top * hidden;
  const float gate = dot(w_gated + row * hidden, token, hidden),
              up = dot(w_gated + (row + ffn) * hidden, token, hidden);
  if (threadIdx.x == 0) activations[slot * ffn + col] = gate / (1 + expf(-gate)) * up;
}

__global__ void combine(bf16* y, const float* activations, const int* choices, const float* shares, const bf16* w_down,
                        int top, int hidden, int ffn) {
  const long token = blockIdx.x, col = blockIdx.y * 8 + threadIdx.y;
  float sum = 0;
  for (long slot = token * top; slot < (token + 1) * top; ++slot)
    sum += shares[slot] * dot(w_down + (long{choices[slot]} * hidden + col) * ffn, activations + slot * ffn, ffn);
  if (threadIdx.x == 0) y[token * hidden + col] = sum;
}
