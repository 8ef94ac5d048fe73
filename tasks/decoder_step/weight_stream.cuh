// A block's share of a sequence of matrices, streamed through shared memory and multiplied with vectors. The producer
// needs no vector, so it runs on into the next matrices while the consumers wait for theirs.
#pragma once

#include <cuda_bf16.h>

#include <hone/tile.cuh>

using bf16 = __nv_bfloat16;
using Pack = hone::Pack<bf16>;

constexpr int kConsumers = 2, kWarps = 4 * kConsumers, kThreads = 32 * kWarps;

/// Its rows are taken in pairs that lie `span` apart, since rotary positions and gates need two sums in one place.
struct Weights {
  const bf16* start;
  int rows, cols, span;

  __device__ __forceinline__ int row_of(int pair) const { return pair + pair / span * span; }
  __device__ __forceinline__ int first_pair(int block) const { return rows / 2 * block / gridDim.x; }
};

/// COLS columns of a pair of rows for each warp.
struct alignas(1024) Stage {
  Pack packs[kWarps][2][COLS / 8];
};

using Ring = hone::tile::Pipeline<Stage, STAGES>;

__device__ __forceinline__ void fetch(Ring::Producer& ring, Weights w) {
  const int end = w.first_pair(blockIdx.x + 1);
  for (int pair = w.first_pair(blockIdx.x); pair < end; pair += kWarps) {
    const int pairs = min(end - pair, kWarps);
    const bf16* rows[kWarps];
#pragma unroll
    for (int i = 0; i < kWarps; ++i) rows[i] = w.start + w.row_of(pair + i) * w.cols;
    for (int col = 0; col < w.cols; col += COLS) {
      const int bytes = 2 * min(w.cols - col, COLS);
      const auto [stage, landed] = ring.acquire(2 * pairs * bytes);
#pragma unroll
      for (int i = 0; i < 2 * kWarps; ++i) {
        if (i / 2 < pairs)
          start_bulk_load(stage.packs[i / 2][i % 2], rows[i / 2] + i % 2 * w.span * w.cols + col, bytes, landed);
      }
    }
  }
}

/// One lane calls `finish(the first row of a pair, its sum, the other's sum)`.
template <class Finish>
__device__ __forceinline__ void multiply(Ring::Consumer& ring, Weights w, const Pack* vector, Finish finish) {
  const int end = w.first_pair(blockIdx.x + 1), warp = hone::tile::warp(), lane = hone::tile::lane();
  for (int pair = w.first_pair(blockIdx.x) + warp; pair - warp < end; pair += kWarps) {
    float sums[2][2] = {};
    for (int col = 0; col < w.cols; col += COLS) {
      const auto& own = ring.acquire().packs[warp];
      const auto add = [&](int p) {
        const Pack values = vector[col / 8 + p], rows[] = {own[0][p], own[1][p]};
#pragma unroll
        for (int i = 0; i < 16; ++i) sums[i % 2][i / 2 % 2] += rows[i % 2][i / 2] * values[i / 2];
      };
      if (pair < end && col + COLS <= w.cols) {
#pragma unroll
        for (int p = 0; p < COLS / 8; p += 32) add(p + lane);
      } else if (pair < end) {
        for (int p = lane; p < (w.cols - col) / 8; p += 32) add(p);
      }
      ring.release();
    }
    const float first = hone::warp_reduce(sums[0][0] + sums[0][1]), second = hone::warp_reduce(sums[1][0] + sums[1][1]);
    if (pair < end && lane == 0) finish(w.row_of(pair), first, second);
  }
}
