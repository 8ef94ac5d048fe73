// Memory brings weights faster than plain arithmetic can convert and multiply them, so bit tricks make
// two bf16 values at once, and the tensor cores multiply. A warp reads 512 bytes in a row, a group to every
// four lanes. With group q as row q of one tile and its x as column q of the other, the sums are the diagonal.
//
// hone: tune ROWS = 8, 4
// hone: tune STEPS = 8, 4, 2
// hone: tune LOAD = l2_only, streaming
// hone: arch sm_80+
// hone: define WARPS = 1 << log2(min(8, cdiv(cols, 1024 * STEPS)))
// hone: launch gemv_int4<<<cdiv(rows, ROWS), 32 * WARPS>>>(y, weights, scales, x, rows, cols)
#include <cuda_bf16.h>

#include <hone/mma.cuh>
#include <hone/pack.cuh>
#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;
using hone::Cache, hone::Pack;

constexpr int kGroup = 128;
constexpr int kPerLane = 32;
constexpr int kStep = 32 * WARPS * kPerLane;

// Weights i and i + 4 of a word, over kBoost. The low eight bits of a bf16 value count steps of 2^-133, so a mask makes
// a number of either half of them, and a multiply-add scales and centres it, exactly.
constexpr float kBoost = 64;
__device__ unsigned two_weights(unsigned word, int i) {
  constexpr unsigned kTwice = 0x10001, kTwoTo127 = 0x7f00, kTwoTo123 = 0x7d00, kMinusAnEighth = 0xbe00;
  const unsigned mask = i % 2 == 0 ? 0x0f : 0xf0, factor = i % 2 == 0 ? kTwoTo127 : kTwoTo123;
  unsigned pair = word >> i / 2 * 8 & kTwice * mask;
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(kTwice * factor), "r"(kTwice * kMinusAnEighth));
  return pair;
}

// Adds the products of a word from each of two rows with their eight values of x.
__device__ void multiply(float (&tile)[4], unsigned upper, unsigned lower, Pack<bf16> x) {
#pragma unroll
  for (int i = 0; i < 4; i += 2) {
    const unsigned near = x.word(i / 2), far = x.word(i / 2 + 2);
    hone::mma_bf16(tile,
                   {two_weights(upper, i), two_weights(lower, i), two_weights(upper, i + 1), two_weights(lower, i + 1)},
                   {hone::firsts(near, far), hone::seconds(near, far)});
  }
}

__global__ void __launch_bounds__(32 * WARPS)
    gemv_int4(bf16* __restrict__ y, const unsigned* __restrict__ weights, const bf16* __restrict__ scales,
              const bf16* __restrict__ x, int rows, unsigned cols) {
  const int top = blockIdx.x * ROWS, last = min(ROWS, rows - top) - 1;
  const unsigned lane = threadIdx.x % 32, quad = lane / 4;
  const bool on_diagonal = lane % 4 == quad / 2;
  weights += size_t(top) * (cols / 8);
  scales += size_t(top) * (cols / kGroup);

  // Past the matrix's edges a lane reads its last row or columns again, and the result is dropped.
  Pack<unsigned> words[ROWS];
  bf16 scale[ROWS];
  const unsigned* next_words;
  const bf16* next_scale;
  const auto aim_at = [&](unsigned col) {
    next_words = weights + min(col, cols - kPerLane) / 8;
    next_scale = scales + min(col, cols - kPerLane) / kGroup;
  };
  const auto fetch = [&](int r) {
    words[r] = hone::load<Cache::LOAD>(next_words);
    scale[r] = *next_scale;
    if (r < last) next_words += cols / 8, next_scale += cols / kGroup;
  };
  aim_at(threadIdx.x * kPerLane);
#pragma unroll
  for (int r = 0; r < ROWS; ++r) fetch(r);

  float sums[ROWS] = {};
#pragma unroll 1
  for (unsigned start = 0; start < cols; start += kStep) {
    const unsigned col = start + threadIdx.x * kPerLane;
    Pack<bf16> values[4];
#pragma unroll
    for (int w = 0; w < 4; ++w) values[w] = hone::load<Cache::read_only>(x + min(col, cols - kPerLane) + 8 * w);
    aim_at(col + kStep);

#pragma unroll
    for (int r = 0; r < ROWS; r += 2) {
      float tile[4] = {};
#pragma unroll
      for (int w = 0; w < 4; ++w) multiply(tile, words[r][w], words[r + 1][w], values[w]);
      if (on_diagonal && col < cols) {
        sums[r] += (quad % 2 == 0 ? tile[0] : tile[1]) * float(scale[r]);
        sums[r + 1] += (quad % 2 == 0 ? tile[2] : tile[3]) * float(scale[r + 1]);
      }
      // These rows' registers are free, so their next weights can travel while the other rows are multiplied.
      if (start + kStep < cols) fetch(r), fetch(r + 1);
    }
  }

  __shared__ float of_quad[8 * WARPS][ROWS + 1];
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    if (on_diagonal) of_quad[threadIdx.x / 4][r] = sums[r];
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;

  constexpr int kLanesPerRow = 32 / ROWS;
  const int r = lane / kLanesPerRow;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < 8 * WARPS; i += kLanesPerRow) sum += of_quad[i + lane % kLanesPerRow][r];
  sum = hone::warp_reduce<kLanesPerRow>(sum);
  if (lane % kLanesPerRow == 0 && r <= last) y[top + r] = bf16(sum * kBoost);
}
