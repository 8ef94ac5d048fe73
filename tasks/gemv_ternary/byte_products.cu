// A mask leaves one weight in each byte of a word, and `dp4a` multiplies those four at once. x is put in that order,
// once for ROWS rows. The bits count from 0 and not from -1, so the sum of x is taken off at the end.
//
// hone: tune ROWS = 8, 4, 2
// hone: tune WARPS = 2, 4, 1
// hone: tune LOAD = l2_only, streaming
// hone: launch gemv<<<cdiv(rows, ROWS * WARPS), 32 * WARPS>>>(y, weights, scales, x, rows, cols)
#include <hone/pack.cuh>
#include <hone/reduce.cuh>

using hone::Cache;
using Words = hone::Pack<unsigned>;

constexpr int kPerLane = 64;

// Word i gets byte i of each of the four.
__device__ Words transposed(Words x) {
  const unsigned low[] = {__byte_perm(x[0], x[1], 0x5140), __byte_perm(x[2], x[3], 0x5140)};
  const unsigned high[] = {__byte_perm(x[0], x[1], 0x7362), __byte_perm(x[2], x[3], 0x7362)};
  return {{__byte_perm(low[0], low[1], 0x5410), __byte_perm(low[0], low[1], 0x7632),
           __byte_perm(high[0], high[1], 0x5410), __byte_perm(high[0], high[1], 0x7632)}};
}

__global__ void __launch_bounds__(32 * WARPS)
    gemv(float* y, const unsigned* weights, const float* scales, const unsigned* x, int rows, int cols) {
  const int top = (blockIdx.x * WARPS + threadIdx.x / 32) * ROWS, lane = threadIdx.x % 32;
  if (top >= rows) return;
  // Every second weight stays where it counts fourfold, which saves its shift.
  int single[ROWS] = {}, fourfold[ROWS] = {}, sum_of_x = 0;
  for (int col = kPerLane * lane; col < cols; col += 32 * kPerLane) {
    Words words[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; ++r)
      words[r] = hone::load<Cache::LOAD>(weights + size_t(min(top + r, rows - 1)) * (cols / 16) + col / 16);
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      const Words values = transposed(hone::load<Cache::read_only>(x + col / 4 + 4 * w));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        sum_of_x = __dp4a(0x01010101, int(values[i]), sum_of_x);
#pragma unroll
        for (int r = 0; r < ROWS; ++r) {
          int& sum = i % 2 == 0 ? single[r] : fourfold[r];
          sum = __dp4a(int(words[r][w] >> i / 2 * 4 & 0x03030303 << i % 2 * 2), int(values[i]), sum);
        }
      }
    }
  }
#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
    const int sum = hone::warp_reduce(single[r] + fourfold[r] / 4 - sum_of_x);
    if (lane == r && top + r < rows) y[top + r] = scales[top + r] * sum;
  }
}
