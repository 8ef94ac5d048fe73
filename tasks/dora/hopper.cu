// A row's squared norm is |w|^2 + 2 scale b.(w a') + scale^2 b.(b gram), where gram is a a'. Each product stays in its
// accumulators, and leaves one number for each row and tile. w is read once: its squares are summed from the stages.
//
// hone: arch sm_90a
// hone: tune CLUSTER = 2, 1
// hone: tune TOKENS = 4, 8, 16
// hone: scratch bf16 gram[rank, rank]
// hone: scratch f32 shares[2 * cdiv(rank, 128), outputs]
// hone: map w_map = w in tiles of [128, 64]
// hone: map a_map = a in tiles of [128, 64]
// hone: map b_map = b in tiles of [128, 64]
// hone: map right_a = a in tiles of [128 / CLUSTER, 64]
// hone: map right_gram = gram in tiles of [128 / CLUSTER, 64]
// hone: launch multiply<true><<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(w_map, a_map, right_a, shares, gram, {b, outputs, rank}, inputs, 2 * scale)
// hone: launch multiply<false><<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(b_map, a_map, right_gram, shares + cdiv(rank, 128) * outputs, gram, {b, outputs, rank}, rank, scale * scale)
// hone: launch compose<<<dim3(cdiv(outputs, 1024), cdiv(tokens, TOKENS)), 128>>>(y, base, adapted, magnitudes, shares, 2 * cdiv(rank, 128), tokens, outputs, scale)
#include <cuda_bf16.h>

#include <hone/pack.cuh>
#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;

constexpr int kConsumers = 2, BM = 64 * kConsumers, BN = 128, BK = 64;

struct Stage {
  Shared<BM, BK> left;
  Shared<BN, BK> right;
};

__device__ void add_squares(PerRow& quarters, const Shared<64, BK>& tile) {
  Bf16s<64, BK> held;
  load(held, tile);
  const Floats<64, BK> values = to_floats(held);
#pragma unroll
  for (int i = 0; i < values.kCount; ++i) quarters.values[values.half(i)] += values.values[i] * values.values[i];
}

// The first product's left operand is w with a below it, so its last rows are gram.
template <bool kIsFirst>
__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    multiply(const __grid_constant__ Map<BM> left, const __grid_constant__ Map<BM> a,
             const __grid_constant__ Map<BN / CLUSTER> right, float* shares, bf16* gram, Matrix<const bf16> b,
             int depth, float weight) {
  auto& stages = shared_storage<Pipeline<Stage, 6, CLUSTER>>();
  if (threadIdx.x == 0) stages.init(kConsumers);
  sync_cluster<CLUSTER>();
  const int down = cdiv(b.rows, BM), across = cdiv(b.cols, BN);
  const Schedule<CLUSTER, CLUSTER> tiles(kIsFirst ? down + across : down, across);

  const auto produce = [&] {
    auto inputs = stages.producer();
    const int part = rank_in_cluster<CLUSTER>();
    for (const Place tile : tiles) {
      const bool is_gram = tile.row >= down;
      for (int k = 0; k < depth; k += BK) {
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.left, is_gram ? a : left, {(is_gram ? tile.row - down : tile.row) * BM, k}, landed);
        start_load<CLUSTER>(stage.right.band<BN / CLUSTER>(part), right, {tile.col * BN + part * BN / CLUSTER, k},
                            landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = stages.consumer();
    for (const Place tile : tiles) {
      const int top = tile.row * BM + 64 * consumer;
      Bf16s<64, BN> of_b;
      load(of_b, b, top, tile.col * BN);
      Floats<64, BN> sums;
      PerRow squares = {};
      int turn = 0;  // The tiles of a row take turns at its squares.
      sum_stages(sums, inputs, cdiv(depth, BK), [&](Stage& stage, bool adds) {
        start_product(sums, stage.left.band<64>(consumer), transposed(stage.right), adds);
        if (kIsFirst && turn == tile.col) add_squares(squares, stage.left.band<64>(consumer));
        turn = turn + 1 < across ? turn + 1 : 0;
      });
      if (kIsFirst && tile.row >= down)
        store(Matrix<bf16>{gram, b.cols, b.cols}, to_bf16(sums), top - down * BM, tile.col * BN);
      const PerRow dots =
          reduce_quarters(map([](float sum, float factor) { return sum * factor; }, sums, to_floats(of_b)));
      const PerRow own =
          merge_quarters(map([=](float square, float dot) { return square + weight * dot; }, squares, dots));
      for (int half = 0; half < 2; ++half) {
        const int row = top + sums.row(2 * half);
        if (lane() % 4 == 0 && row < b.rows) shares[tile.col * b.rows + row] = own.values[half];
      }
    }
  };

  split_roles<kConsumers>(produce, consume);
}

// A thread takes eight outputs, and works out their factors once for TOKENS rows.
__global__ void __launch_bounds__(128)
    compose(bf16* __restrict__ y, const bf16* __restrict__ base, const bf16* __restrict__ adapted,
            const bf16* magnitudes, const float* shares, int share_count, int tokens, int outputs, float scale) {
  const int col = 8 * (blockIdx.x * 128 + threadIdx.x), top = blockIdx.y * TOKENS;
  if (col >= outputs) return;
  hone::Pack<bf16> bases[TOKENS], changes[TOKENS];
#pragma unroll
  for (int t = 0; t < TOKENS; ++t) {
    const size_t at = size_t(min(top + t, tokens - 1)) * outputs + col;
    bases[t] = hone::load(base + at), changes[t] = hone::load(adapted + at);
  }
  float squares[8] = {}, factors[8];
  for (const float* share = shares + col; share_count-- > 0; share += outputs) {
    const auto low = hone::load(share), high = hone::load(share + 4);
#pragma unroll
    for (int j = 0; j < 4; ++j) squares[j] += low[j], squares[j + 4] += high[j];
  }
  const auto own = hone::load(magnitudes + col);
#pragma unroll
  for (int j = 0; j < 8; ++j) factors[j] = own[j] * rsqrtf(fmaxf(squares[j], 1e-12F));
#pragma unroll
  for (int t = 0; t < TOKENS; ++t) {
    const auto result =
        hone::Pack<bf16>::from([&](int j) { return factors[j] * (bases[t][j] + scale * changes[t][j]); });
    if (top + t < tokens) hone::store(y + size_t(top + t) * outputs + col, result);
  }
}
