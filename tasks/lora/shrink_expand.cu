// No weight serves two sums of one row, so both products are streams of packs, which read the adapters in place. Each
// is cut finely enough that a few rows fill the card. Rows with one adapter run side by side, and share it in L2.
//
// hone: tune RANKS = 4, 8, 2
// hone: tune PACKS = 4, 8
// hone: define RANK = rank
// hone: scratch f32 low[rows, rank]
// hone: launch shrink<<<dim3(rows, rank / RANKS), 128>>>(low, x, ids, down, inputs, scale)
// hone: launch expand<<<dim3(rows, cdiv(outputs * rank, 8 * 256 * PACKS)), 256>>>(y, low, ids, up, outputs)
#include <cuda_bf16.h>

#include <hone/pack.cuh>
#include <hone/reduce.cuh>

using bf16 = __nv_bfloat16;
using Pack = hone::Pack<bf16>;
using hone::Cache;

struct Sums {
  float of[RANKS];

  __device__ friend Sums operator+(Sums a, Sums b) {
    for (int r = 0; r < RANKS; ++r) a.of[r] += b.of[r];
    return a;
  }
};

// A block has RANKS of a row's low-rank values.
__global__ void __launch_bounds__(128) shrink(float* low, const bf16* __restrict__ x, const int* ids,
                                              const bf16* __restrict__ down, int inputs, float scale) {
  const size_t row = blockIdx.x;
  const int id = ids[row], first = blockIdx.y * RANKS;
  if (id < 0) return;
  down += (size_t(id) * RANK + first) * inputs;
  Sums sums = {};
#pragma unroll 4
  for (int p = 8 * threadIdx.x; p < inputs; p += 8 * 128) {
    const Pack values = hone::load(x + row * inputs + p);
#pragma unroll
    for (int r = 0; r < RANKS; ++r) {
      const Pack weights = hone::load<Cache::l2_only>(down + r * inputs + p);
#pragma unroll
      for (int i = 0; i < 8; ++i) sums.of[r] += weights[i] * values[i];
    }
  }
  sums = hone::block_reduce<128>(sums);
  for (int r = 0; threadIdx.x == 0 && r < RANKS; ++r) low[row * RANK + first + r] = sums.of[r] * scale;
}

// RANK / 8 neighbouring lanes have one result at a time.
__global__ void __launch_bounds__(256)
    expand(bf16* __restrict__ y, const float* low, const int* ids, const bf16* __restrict__ up, int outputs) {
  constexpr int kLanes = RANK / 8, kAtOnce = 256 / kLanes;
  const size_t row = blockIdx.x;
  const int id = ids[row], part = threadIdx.x % kLanes, first = blockIdx.y * PACKS * kAtOnce + threadIdx.x / kLanes;
  if (id < 0) return;
  Pack weights[PACKS];
  float old[PACKS], values[8];
#pragma unroll
  for (int i = 0; i < PACKS; ++i) {
    const int col = min(first + i * kAtOnce, outputs - 1);
    weights[i] = hone::load<Cache::l2_only>(up + (size_t(id) * outputs + col) * RANK + 8 * part);
    if (part == 0 && col == first + i * kAtOnce) old[i] = y[row * outputs + col];
  }
#pragma unroll
  for (int j = 0; j < 8; ++j) values[j] = low[row * RANK + 8 * part + j];
#pragma unroll
  for (int i = 0; i < PACKS; ++i) {
    float sum = 0;
#pragma unroll
    for (int j = 0; j < 8; ++j) sum += weights[i][j] * values[j];
    sum = hone::warp_reduce<kLanes>(sum);
    if (const int col = first + i * kAtOnce; part == 0 && col < outputs) y[row * outputs + col] = old[i] + sum;
  }
}
