// A warp for each query, which takes its keys one by one against a running maximum.
//
// hone: define DIM = dim
// hone: launch attend<<<batch * kv_heads * queries, 32>>>(y, q, k, v, table, lengths, kv_heads, queries, span, page, scale * k_scale, v_scale)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;
using hone::T;

__global__ void attend(bf16* y, const bf16* q, const T* k, const T* v, const int* table, const int* lengths,
                       int kv_heads, int queries, int span, int page, float scale, float v_scale) {
  const long row = blockIdx.x, sequence = row / queries / kv_heads, head = row / queries % kv_heads;
  float sums[DIM / 32] = {}, total = 0, largest = -INFINITY;
  for (int key = 0; key < lengths[sequence]; ++key) {
    const long at =
        ((long{table[sequence * span + key / page]} * kv_heads + head) * page + key % page) * DIM + threadIdx.x;
    float dot = 0;
    for (int d = 0; d < DIM; d += 32) dot += float(q[row * DIM + d + threadIdx.x]) * float(k[at + d]);
    const float score = hone::warp_reduce(dot) * scale, larger = fmaxf(largest, score);
    const float shrink = expf(largest - larger), weight = expf(score - larger);
    for (int d = 0; d < DIM; d += 32) sums[d / 32] = sums[d / 32] * shrink + weight * float(v[at + d]);
    total = total * shrink + weight;
    largest = larger;
  }
  for (int d = 0; d < DIM; d += 32) y[row * DIM + d + threadIdx.x] = total == 0 ? 0 : sums[d / 32] / total * v_scale;
}
