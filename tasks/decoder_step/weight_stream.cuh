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

using Ring = hone::tile::Pipeline<Stage, STAGES, 1, /*kIsReadByThreads=*/true>;

/// Only IN_FLIGHT stages are on their way at once, since what the consumers wait for would queue behind more.
class Fetcher {
 public:
  __device__ __forceinline__ explicit Fetcher(Ring& ring) : producer_(ring.producer()), landings_(ring.consumer()) {}

  __device__ __forceinline__ Ring::Vacancy acquire(int bytes) {
    if (started_++ >= IN_FLIGHT) landings_.acquire();
    return producer_.acquire(bytes);
  }

 private:
  Ring::Producer producer_;
  Ring::Consumer landings_;
  int started_ = 0;
};

__device__ __forceinline__ void fetch(Fetcher& ring, Weights w) {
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

/// A warp's packs of two rows are the rows of one MMA, and those of the vector its columns. The sums lie on the diagonal.
/// One lane calls `finish(the first row of a pair, its sum, the other's sum)`.
template <class Finish>
__device__ __forceinline__ void multiply(Ring::Consumer& ring, Weights w, const Pack* vector, Finish finish) {
  const int end = w.first_pair(blockIdx.x + 1), warp = hone::tile::warp(), lane = hone::tile::lane();
  for (int pair = w.first_pair(blockIdx.x) + warp; pair - warp < end; pair += kWarps) {
    float tiles[2][4] = {};
    for (int col = 0; col < w.cols; col += COLS) {
      const auto& own = ring.acquire().packs[warp];
      const int packs = pair < end ? (w.cols - col) / 8 : 0;
#pragma unroll
      for (int p = lane; p < COLS / 8 + lane; p += 32) {
        uint4 values = {}, first = {}, second = {};
        if (p < packs) values = vector[col / 8 + p].bits, first = own[0][p].bits, second = own[1][p].bits;
        hone::mma_bf16(tiles[0], {first.x, second.x, first.y, second.y}, {values.x, values.y});
        hone::mma_bf16(tiles[1], {first.z, second.z, first.w, second.w}, {values.z, values.w});
      }
      ring.release();
    }
    const auto sum_at = [&](int i) {
      const float own = lane / 4 % 2 == 0 ? tiles[0][i] + tiles[1][i] : tiles[0][i + 1] + tiles[1][i + 1];
      return hone::warp_reduce(lane % 4 == lane / 8 ? own : 0);
    };
    const float first = sum_at(0), second = sum_at(2);
    if (pair < end && lane == 0) finish(w.row_of(pair), first, second);
  }
}
