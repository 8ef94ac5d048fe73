// Nine launches for each layer, with a warp for each row of a product and a block for each head.
//
// hone: define WIDTH = queries * kv_heads * dim
// hone: define QKV = (queries + 2) * kv_heads * dim
// hone: scratch f32 residual[hidden]
// hone: scratch f32 narrow[max(hidden, WIDTH)]
// hone: scratch f32 wide[max(QKV, 2 * ffn)]
// hone: launch convert<float, bf16><<<hidden / 8, 8>>>(residual, x)
// hone: for layer < layers
// hone: launch normalise<<<1, 256>>>(narrow, residual, norms + 2 * layer * hidden, hidden, eps)
// hone: launch multiply<<<QKV, 32>>>(wide, w_qkv + layer * QKV * hidden, narrow, hidden, 0)
// hone: launch turn_and_keep<<<dim3(kv_heads, queries + 2), dim / 2>>>(wide, k + layer * kv_heads * capacity * dim, v + layer * kv_heads * capacity * dim, cosines, sines, seq, capacity)
// hone: launch attend<<<dim3(queries, kv_heads), dim>>>(narrow, wide, k + layer * kv_heads * capacity * dim, v + layer * kv_heads * capacity * dim, seq, capacity, scale)
// hone: launch multiply<<<hidden, 32>>>(residual, w_out + layer * hidden * WIDTH, narrow, WIDTH, 1)
// hone: launch normalise<<<1, 256>>>(narrow, residual, norms + (2 * layer + 1) * hidden, hidden, eps)
// hone: launch multiply<<<2 * ffn, 32>>>(wide, w_gated + layer * 2 * ffn * hidden, narrow, hidden, 0)
// hone: launch activate<<<ffn / 8, 8>>>(wide, ffn)
// hone: launch multiply<<<hidden, 32>>>(residual, w_down + layer * hidden * ffn, wide, ffn, 1)
// hone: end
// hone: launch convert<bf16, float><<<hidden / 8, 8>>>(y, residual)
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

template <class To, class From>
__global__ void convert(To* to, const From* from) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  to[i] = from[i];
}

__global__ void normalise(float* normed, const float* x, const bf16* gains, int hidden, float eps) {
  float squares = 0;
  for (int i = threadIdx.x; i < hidden; i += blockDim.x) squares += x[i] * x[i];
  const float factor = rsqrtf(hone::block_reduce(squares) / hidden + eps);
  for (int i = threadIdx.x; i < hidden; i += blockDim.x) normed[i] = x[i] * factor * float(gains[i]);
}

__global__ void multiply(float* y, const bf16* w, const float* x, int cols, int adds) {
  float sum = 0;
  for (int i = threadIdx.x; i < cols; i += 32) sum += float(w[long{blockIdx.x} * cols + i]) * x[i];
  sum = hone::warp_reduce(sum);
  if (threadIdx.x == 0) y[blockIdx.x] = adds ? y[blockIdx.x] + sum : sum;
}

__global__ void turn_and_keep(float* qkv, bf16* k, bf16* v, const float* cosines, const float* sines, int seq,
                              int capacity) {
  const int i = threadIdx.x, half = blockDim.x, from_last = gridDim.y - 1 - blockIdx.y;
  float* head = qkv + (blockIdx.y * gridDim.x + blockIdx.x) * 2 * half;
  const float a = head[i], b = head[i + half];
  if (from_last > 0) head[i] = a * cosines[i] - b * sines[i], head[i + half] = b * cosines[i] + a * sines[i];
  if (from_last > 1) return;
  bf16* kept = (from_last == 1 ? k : v) + (blockIdx.x * capacity + seq - 1) * 2 * half;
  kept[i] = head[i], kept[i + half] = head[i + half];
}

__global__ void attend(float* y, const float* q, const bf16* k, const bf16* v, int seq, int capacity, float scale) {
  const int dim = blockDim.x, own = (blockIdx.y * gridDim.x + blockIdx.x) * dim + threadIdx.x;
  float sum = 0, total = 0, largest = -INFINITY;
  for (int key = 0, at = blockIdx.y * capacity * dim + threadIdx.x; key < seq; ++key, at += dim) {
    const float score = hone::block_reduce(q[own] * float(k[at])) * scale, larger = fmaxf(largest, score);
    const float shrink = expf(largest - larger), weight = expf(score - larger);
    sum = sum * shrink + weight * float(v[at]);
    total = total * shrink + weight;
    largest = larger;
  }
  y[own] = sum / total;
}

__global__ void activate(float* gated, int ffn) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  gated[i] = gated[i] / (1 + expf(-gated[i])) * gated[ffn + i];
}
