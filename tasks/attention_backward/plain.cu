// A warp for each query's gradient, and then one for each key's. Both compute every weight that they need.
//
// hone: define DIM = dim
// hone: launch of_queries<<<dim3(seq * queries, batch * kv_heads), 32>>>(dq, {dy, q, k, v, y, lse, seq, scale}, queries, causal)
// hone: launch of_keys<<<dim3(seq, batch * kv_heads), 32>>>(dk, dv, {dy, q, k, v, y, lse, seq, scale}, queries, causal)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

// A lane's share of a row.
struct Row {
  float of[DIM / 32] = {};

  __device__ void add(float factor, const bf16* matrix, long row) {
    for (int i = 0; i < DIM / 32; ++i) of[i] += factor * float(matrix[row * DIM + 32 * i + threadIdx.x]);
  }

  __device__ void write(bf16* matrix, long row) const {
    for (int i = 0; i < DIM / 32; ++i) matrix[row * DIM + 32 * i + threadIdx.x] = of[i];
  }
};

struct Inputs {
  const bf16 *dy, *q, *k, *v, *y;
  const float* lse;
  int seq;
  float scale;

  // A query's weight for a key, and the gradient of their dot product.
  __device__ float2 weight_and_slope(long row, long key) const {
    float dot = 0, slope = 0;
    for (int d = threadIdx.x; d < DIM; d += 32) {
      dot += float(q[row * DIM + d]) * float(k[key * DIM + d]);
      slope += float(dy[row * DIM + d]) * (float(v[key * DIM + d]) - float(y[row * DIM + d]));
    }
    const float weight = expf(scale * hone::warp_reduce(dot) - lse[row]);
    return {weight, scale * weight * hone::warp_reduce(slope)};
  }
};

__global__ void of_queries(bf16* dq, Inputs in, int queries, int causal) {
  const long first = long{blockIdx.y} * in.seq, row = first * queries + blockIdx.x;
  Row sums;
  for (long key = first; key < first + (causal ? row % in.seq + 1 : in.seq); ++key)
    sums.add(in.weight_and_slope(row, key).y, in.k, key);
  sums.write(dq, row);
}

__global__ void of_keys(bf16* dk, bf16* dv, Inputs in, int queries, int causal) {
  const long first = long{blockIdx.y} * in.seq, key = first + blockIdx.x;
  Row key_sums, value_sums;
  for (long top = first * queries; top < (first + in.seq) * queries; top += in.seq) {
    for (long row = top + (causal ? blockIdx.x : 0); row < top + in.seq; ++row) {
      const float2 both = in.weight_and_slope(row, key);
      value_sums.add(both.x, in.dy, row);
      key_sums.add(both.y, in.q, row);
    }
  }
  key_sums.write(dk, key);
  value_sums.write(dv, key);
}
