// The kernel of the task gemm, with 128 rows of each weight matrix side by side in one product. A thread then holds
// each gate beside its partner, and neither ever reaches memory.
//
// hone: arch sm_90a
// hone: tune STAGES = 4, 3
// hone: tune CLUSTER = 2, 1
// hone: tune BAND = 16, 8, 32, 4
// hone: map c_map = c in tiles of [16, 64]
// hone: map a_map = a in tiles of [128, 64]
// hone: map w_map = w in tiles of [128, 64]
// hone: launch gemm_swiglu<<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(c_map, a_map, w_map, m, n, k)
#include <hone/exp.cuh>
#include <hone/tile.cuh>

using namespace hone::tile;

constexpr int kConsumers = 2, BM = 64 * kConsumers, BN = 128, BK = 64;

struct Stage {
  Shared<BM, BK> a;
  Shared<2 * BN, BK> w;
};

struct Storage {
  Pipeline<Stage, STAGES, CLUSTER> inputs;
  Outbox<kConsumers, BN / 64> outbox;
};

__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    gemm_swiglu(const __grid_constant__ Map<16> c, const __grid_constant__ Map<BM> a,
                const __grid_constant__ Map<BN, 3> w, int m, int n, int k) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  sync_cluster<CLUSTER>();
  const Schedule<BAND, CLUSTER> tiles(cdiv(m, BM), cdiv(n, BN));

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    for (const Place tile : tiles) {
      for (int depth = 0; depth < k; depth += BK) {
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.a, a, {tile.row * BM, depth}, landed);
        for (int layer = rank_in_cluster<CLUSTER>(); layer < 2; layer += CLUSTER)
          start_load<CLUSTER>(stage.w.band<BN>(layer), w, {tile.col * BN, depth, layer}, landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const Place tile : tiles) {
      Floats<64, 2 * BN> sums;
      for (int depth = 0; depth < k; depth += BK) {
        Stage& stage = inputs.acquire();
        start_product(sums, stage.a.band<64>(consumer), transposed(stage.w), depth > 0);
        wait_for_products<1>();
        if (depth > 0) inputs.release();
      }
      wait_for_products(sums);
      inputs.release();
      const auto swiglu = [](float gate, float up) { return __fdividef(gate, 1 + hone::fast_exp(-gate)) * up; };
      const Floats<64, BN> gated = map(swiglu, sums.cols<0, BN>(), sums.cols<BN, BN>());
      shared.outbox.send(c, to_bf16(gated), {tile.row * BM + 64 * consumer, tile.col * BN});
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}
