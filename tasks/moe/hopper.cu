// A slot is one choice of one token. The slots' rows are sorted by expert, each expert's from a multiple of 64 on, and
// two persistent GEMMs take the tiles of all experts as one list. The activation is the first one's epilogue.
// Rows between two experts hold garbage, which reaches only results that nothing reads.
//
// hone: arch sm_90a
// hone: tune CLUSTER = 2, 1
// hone: tune BAND = 16, 4
// hone: define ROWS = tokens * top + 64 * min(experts, tokens * top)
// hone: scratch i32 counts[experts]
// hone: scratch i32 starts[experts + 1]
// hone: scratch i32 rows[tokens * top]
// hone: scratch i32 strips[ROWS / 64, 4]
// hone: scratch bf16 sorted[ROWS, hidden]
// hone: scratch bf16 gated[ROWS, ffn]
// hone: map sorted_in = sorted in tiles of [64, 64]
// hone: map sorted_out = sorted in tiles of [16, 64]
// hone: map gated_in = gated in tiles of [64, 64]
// hone: map gated_out = gated in tiles of [16, 64]
// hone: map w_gated_map = w_gated[2 * experts, ffn, hidden] in tiles of [128, 64]
// hone: map w_down_map = w_down in tiles of [128, 64]
// hone: zero counts
// hone: launch count<<<cdiv(tokens * top, 1024), 1024>>>(counts, rows, choices, tokens * top, experts)
// hone: launch lay_out<<<1, 512>>>(starts, strips, counts, experts)
// hone: launch gather<<<tokens, 256>>>(sorted, rows, starts, x, choices, top, hidden)
// hone: launch multiply<true><<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(gated_out, sorted_in, w_gated_map, strips, starts, experts, ffn, hidden)
// hone: launch multiply<false><<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(sorted_out, gated_in, w_down_map, strips, starts, experts, hidden, ffn)
// hone: launch combine<<<tokens, 256>>>(y, sorted, rows, shares, top, hidden)
#include <cuda_bf16.h>

#include <hone/exp.cuh>
#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;
using Pack = hone::Pack<bf16>;

constexpr int kConsumers = 2, BM = 64 * kConsumers, BK = 64;
constexpr int kMostExperts = 512, kMostChoices = 16;  // The limits in task.toml.

/// Up to BM rows of one expert.
struct alignas(16) Strip {
  int expert, top, rows;
};

// Gives each slot a number among those of its expert. A block counts its own first, and so needs few global atomics.
__global__ void count(int* counts, int* rows, const int* choices, int slots, int experts) {
  __shared__ int of_expert[kMostExperts];
  const int slot = blockIdx.x * blockDim.x + threadIdx.x, expert = threadIdx.x;
  if (expert < experts) of_expert[expert] = 0;
  __syncthreads();
  const int within_block = slot < slots ? atomicAdd(of_expert + choices[slot], 1) : 0;
  __syncthreads();
  if (expert < experts) of_expert[expert] = atomicAdd(counts + expert, of_expert[expert]);
  __syncthreads();
  if (slot < slots) rows[slot] = of_expert[choices[slot]] + within_block;
}

// Finds each expert's first row, and lists the strips. Their number goes behind the last expert's start.
__global__ void lay_out(int* starts, Strip* strips, const int* counts, int experts) {
  const int expert = threadIdx.x, rows = expert < experts ? counts[expert] : 0;
  const int top = hone::block_prefix_sum(cdiv(rows, 64) * 64), first = hone::block_prefix_sum(cdiv(rows, BM));
  if (expert < experts) starts[expert] = top;
  if (expert == experts - 1) starts[experts] = first + cdiv(rows, BM);
  for (int row = 0; row < rows; row += BM) strips[first + row / BM] = {expert, top + row, rows - row};
}

__global__ void gather(bf16* __restrict__ sorted, int* rows, const int* starts, const bf16* __restrict__ x,
                       const int* choices, int top, int hidden) {
  __shared__ size_t row_of[kMostChoices];
  const size_t token = blockIdx.x, slot = token * top + threadIdx.x;
  if (threadIdx.x < top) row_of[threadIdx.x] = rows[slot] += starts[choices[slot]];
  __syncthreads();
  for (int col = 8 * threadIdx.x; col < hidden; col += 8 * blockDim.x) {
    const Pack values = hone::load(x + token * hidden + col);
    for (int i = 0; i < top; ++i) hone::store(sorted + row_of[i] * hidden + col, values);
  }
}

struct Stage {
  Shared<BM, BK> a;
  Shared<256, BK> w;
};

struct Storage {
  Pipeline<Stage, 4, CLUSTER> inputs;
  Outbox<kConsumers, 2> outbox;
};

// The blocks of a cluster work side by side on one strip, and each fetches a part of it for all.
template <bool kIsGated>
__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    multiply(const __grid_constant__ Map<16> c, const __grid_constant__ Map<64> a,
             const __grid_constant__ Map<128, 3> w, const Strip* __restrict__ strips, const int* starts, int experts,
             int n, int k) {
  constexpr int BN = kIsGated ? 128 : 256;
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  sync_cluster<CLUSTER>();
  const Schedule<BAND, CLUSTER> tiles(cdiv(n, BN), starts[experts]);

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    for (const auto [col, index] : tiles) {
      const Strip strip = strips[index];
      for (int depth = 0; depth < k; depth += BK) {
        const auto [stage, landed] = inputs.acquire();
        for (int i = rank_in_cluster<CLUSTER>(); i < kConsumers; i += CLUSTER)
          start_load<CLUSTER>(stage.a.band<64>(i), a, {strip.top + 64 * i, depth}, landed);
        for (int i = 0; i < 2; ++i) {
          const Corner at = kIsGated ? Corner{col * BN, depth, 2 * strip.expert + i}
                                     : Corner{col * BN + 128 * i, depth, strip.expert};
          start_load(stage.w.band<128>(i), w, at, landed);
        }
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const auto [col, index] : tiles) {
      const Strip strip = strips[index];
      if (64 * consumer >= strip.rows) {
        for (int depth = 0; depth < k; depth += BK) inputs.acquire(), inputs.release();
        continue;
      }
      Floats<64, 256> sums;
      sum_stages(sums, inputs, cdiv(k, BK), [&](Stage& stage, bool adds) {
        start_product(sums, stage.a.band<64>(consumer), transposed(stage.w), adds);
      });
      const Corner at = {strip.top + 64 * consumer, col * BN};
      if constexpr (kIsGated) {
        const auto swiglu = [](float gate, float up) { return __fdividef(gate, 1 + hone::fast_exp(-gate)) * up; };
        shared.outbox.send(c, to_bf16(map(swiglu, sums.cols<0, 128>(), sums.cols<128, 128>())), at);
      } else {
        shared.outbox.send(c, to_bf16(sums), at);
      }
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}

__global__ void combine(bf16* __restrict__ y, const bf16* __restrict__ results, const int* __restrict__ rows,
                        const float* __restrict__ shares, int top, int hidden) {
  const size_t token = blockIdx.x, first = token * top;
  for (int col = 8 * threadIdx.x; col < hidden; col += 8 * blockDim.x) {
    float sums[8] = {};
#pragma unroll 4
    for (int i = 0; i < top; ++i) {
      const Pack values = hone::load(results + size_t(rows[first + i]) * hidden + col);
#pragma unroll
      for (int j = 0; j < 8; ++j) sums[j] += shares[first + i] * values[j];
    }
    hone::store(y + token * hidden + col, Pack::from([&](int j) { return sums[j]; }));
  }
}
