// A persistent GEMM whose producer follows the list: each stage is one block of a and the 64 rows of x that it meets.
// The two consumers take half of the tile's columns each. Tiles go down the columns, so a slice of x stays in L2.
//
// hone: arch sm_90a
// hone: tune BN = 256, 512, 128
// hone: tune STAGES = 4, 2, 3, 5, 8
// hone: tune BAND = 4096, 64
// hone: require STAGES * (64 + BN) / 8 + 16 <= 226
// hone: map y_map = y[64 * block_rows, width] in tiles of [16, 64]
// hone: map a_map = values[64 * block_rows, 64 * listed] in tiles of [64, 64]
// hone: map x_map = x[64 * block_cols, width] in tiles of [64, 64]
// hone: launch spmm<<<SM_COUNT, 384, 227 << 10>>>(y_map, a_map, x_map, columns, block_rows, listed, width)
#include <hone/tile.cuh>

using namespace hone::tile;

constexpr int kConsumers = 2, kBlock = 64, kOwn = BN / kConsumers;

struct Stage {
  Shared<kBlock, kBlock> a;
  Shared<kBlock, kOwn> x[kConsumers];
};

struct Storage {
  Pipeline<Stage, STAGES> inputs;
  Outbox<kConsumers, 1> outbox;
};

__global__ void __launch_bounds__(384, 1)
    spmm(const __grid_constant__ Map<16> y, const __grid_constant__ Map<kBlock> a,
         const __grid_constant__ Map<kBlock> x, const int* columns, int block_rows, int listed, int width) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  __syncthreads();
  const Schedule<BAND> tiles(block_rows, cdiv(width, BN));

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    for (const Place tile : tiles) {
      for (int j = 0; j < listed; ++j) {
        const int depth = kBlock * columns[tile.row * listed + j];
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.a, a, {kBlock * tile.row, kBlock * j}, landed);
        for (int i = 0; i < kConsumers; ++i) start_load(stage.x[i], x, {depth, tile.col * BN + i * kOwn}, landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const Place tile : tiles) {
      Floats<kBlock, kOwn> sums;
      sum_stages(sums, inputs, listed,
                 [&](Stage& stage, bool adds) { start_product(sums, stage.a, stage.x[consumer], adds); });
      shared.outbox.send(y, to_bf16(sums), {kBlock * tile.row, tile.col * BN + consumer * kOwn});
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}
