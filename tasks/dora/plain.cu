// A block forms one row of the adapted weights for its norm, and then writes that column of y.
//
// hone: launch dora<<<outputs, 256>>>(y, base, adapted, w, a, b, magnitudes, tokens, outputs, inputs, rank, scale)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

__global__ void dora(bf16* y, const bf16* base, const bf16* adapted, const bf16* w, const bf16* a, const bf16* b,
                     const bf16* magnitudes, long tokens, long outputs, long inputs, int rank, float scale) {
  const long o = blockIdx.x;
  float squares = 0;
  for (long i = threadIdx.x; i < inputs; i += blockDim.x) {
    float change = 0;
    for (int r = 0; r < rank; ++r) change += float(b[o * rank + r]) * float(a[r * inputs + i]);
    const float weight = float(w[o * inputs + i]) + scale * change;
    squares += weight * weight;
  }
  const float factor = float(magnitudes[o]) * rsqrtf(fmaxf(hone::block_reduce(squares), 1e-12F));
  for (long at = threadIdx.x * outputs + o; at < tokens * outputs; at += blockDim.x * outputs)
    y[at] = factor * (float(base[at]) + scale * float(adapted[at]));
}
