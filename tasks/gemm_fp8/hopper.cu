// The kernel of the task gemm, with a step for each block of scales. The tensor cores sum a block, 128 columns at a time,
// and the threads scale that and add it to their sums. Meanwhile the other consumer has the tensor cores.
//
// hone: arch sm_90a
// hone: tune CLUSTER = 2, 1
// hone: tune BAND = 16, 8, 32
// hone: map c_map = c in tiles of [16, 64]
// hone: map a_map = a in tiles of [128, 128]
// hone: map b_map = b in tiles of [256 / CLUSTER, 128]
// hone: launch gemm_fp8<<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(c_map, a_map, a_scales, b_map, b_scales, m, n, k)
#include <hone/tile.cuh>

using namespace hone::tile;

constexpr int kConsumers = 2, kBlock = 128, BM = 64 * kConsumers, BN = 2 * kBlock;

using Block = Floats<64, kBlock>;

struct Stage {
  SharedBytes<BM> a;
  SharedBytes<BN> b;
};

struct Storage {
  Pipeline<Stage, 4, CLUSTER> inputs;
  Outbox<kConsumers, 2> outbox;
};

__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    gemm_fp8(const __grid_constant__ Map<16> c, const __grid_constant__ Map<BM> a, const float* a_scales,
             const __grid_constant__ Map<BN / CLUSTER> b, const float* b_scales, int m, int n, int k) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  sync_cluster<CLUSTER>();
  const Schedule<BAND, CLUSTER> tiles(cdiv(m, BM), cdiv(n, BN));
  const int steps = cdiv(k, kBlock);

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    const int rank = rank_in_cluster<CLUSTER>();
    for (const Place tile : tiles) {
      for (int depth = 0; depth < k; depth += kBlock) {
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.a, a, {tile.row * BM, depth}, landed);
        start_load<CLUSTER>(stage.b.band<BN / CLUSTER>(rank), b, {tile.col * BN + rank * BN / CLUSTER, depth}, landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const Place tile : tiles) {
      const int top = tile.row * BM + 64 * consumer;
      // One load, a step ahead, brings a warp's scales: half of its lanes have those of its rows, and the rest those of b.
      const bool has_row = lane() < 16;
      const float* scale = has_row ? a_scales + min(top + Block::first_row_of_warp() + lane(), m - 1)
                                   : b_scales + min(2 * tile.col + lane() % 2, (n - 1) / kBlock) * steps;
      float next = *scale;
      Block sums[2] = {};
      for (int step = 0; step < steps; ++step) {
        const PerRow of_rows = {hone::shuffle(next, lane() / 4), hone::shuffle(next, lane() / 4 + 8)};
        const float of_blocks[] = {hone::shuffle(next, 16), hone::shuffle(next, 17)};
        if (step + 1 < steps) next = *(scale += has_row ? m : 1);
        Stage& stage = inputs.acquire();
#pragma unroll
        for (int i = 0; i < 2; ++i) {
          Block dots;
          start_product<hone::MmaType::e4m3>(dots, stage.a.band<64>(consumer), transposed(stage.b.band<kBlock>(i)));
          const PerRow both = map([&](float of_row) { return of_row * of_blocks[i]; }, of_rows);
          wait_for_products(dots);
          if (i == 1) inputs.release();
#pragma unroll
          for (int j = 0; j < dots.kCount; ++j) sums[i].values[j] += dots.values[j] * both.values[dots.half(j)];
        }
      }
#pragma unroll
      for (int i = 0; i < 2; ++i) shared.outbox.send(c, to_bf16(sums[i]), {top, tile.col * BN + i * kBlock});
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}
