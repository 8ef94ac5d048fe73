// 256 tokens at a time, with a thread for each logit and for each element of the gradients.
//
// hone: scratch f32 logits[min(tokens, 256), vocab]
// hone: scratch f32 dw_sums[vocab, hidden]
// hone: zero loss, dw_sums
// hone: for chunk < cdiv(tokens, 256)
// hone: launch project<<<dim3(cdiv(vocab, 8), min(tokens - 256 * chunk, 256)), dim3(32, 8)>>>(logits, x + 256 * chunk * hidden, w, vocab, hidden)
// hone: launch differentiate<<<min(tokens - 256 * chunk, 256), 256>>>(loss, logits, labels, 256 * chunk, tokens, vocab)
// hone: launch of_x<<<dim3(cdiv(hidden, 64), min(tokens - 256 * chunk, 256)), 64>>>(dx + 256 * chunk * hidden, logits, w, vocab, hidden)
// hone: launch of_w<<<dim3(vocab, cdiv(hidden, 64)), 64>>>(dw, dw_sums, logits, x + 256 * chunk * hidden, min(tokens - 256 * chunk, 256), hidden)
// hone: end
#include <cuda_bf16.h>

#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;

__global__ void project(float* logits, const bf16* x, const bf16* w, int vocab, int hidden) {
  const long token = blockIdx.y, word = blockIdx.x * 8 + threadIdx.y;
  if (word >= vocab) return;
  float sum = 0;
  for (int p = threadIdx.x; p < hidden; p += 32) sum += float(x[token * hidden + p]) * float(w[word * hidden + p]);
  sum = hone::warp_reduce(sum);
  if (threadIdx.x == 0) logits[token * vocab + word] = sum;
}

__global__ void differentiate(float* loss, float* logits, const int* labels, int first, int tokens, int vocab) {
  logits += long{blockIdx.x} * vocab;
  const int label = labels[first + blockIdx.x];
  float counted = 0, top = -INFINITY, total = 0;
  for (int token = threadIdx.x; token < tokens; token += blockDim.x) counted += labels[token] >= 0;
  for (int word = threadIdx.x; word < vocab; word += blockDim.x) top = fmaxf(top, logits[word]);
  counted = hone::block_reduce(counted);
  top = hone::block_reduce(top, hone::Max{});
  for (int word = threadIdx.x; word < vocab; word += blockDim.x) total += expf(logits[word] - top);
  total = hone::block_reduce(total);
  for (int word = threadIdx.x; word < vocab; word += blockDim.x) {
    if (word == label) atomicAdd(loss, (top - logits[word] + logf(total)) / counted);
    logits[word] = label < 0 ? 0 : (expf(logits[word] - top) / total - (word == label)) / counted;
  }
}

__global__ void of_x(bf16* dx, const float* slopes, const bf16* w, int vocab, int hidden) {
  const long token = blockIdx.y, p = blockIdx.x * blockDim.x + threadIdx.x;
  if (p >= hidden) return;
  float sum = 0;
  for (long word = 0; word < vocab; ++word) sum += slopes[token * vocab + word] * float(w[word * hidden + p]);
  dx[token * hidden + p] = sum;
}

__global__ void of_w(bf16* dw, float* sums, const float* slopes, const bf16* x, int rows, int hidden) {
  const long word = blockIdx.x, vocab = gridDim.x, p = blockIdx.y * blockDim.x + threadIdx.x;
  if (p >= hidden) return;
  float sum = sums[word * hidden + p];
  for (long token = 0; token < rows; ++token) sum += slopes[token * vocab + word] * float(x[token * hidden + p]);
  dw[word * hidden + p] = sums[word * hidden + p] = sum;
}
