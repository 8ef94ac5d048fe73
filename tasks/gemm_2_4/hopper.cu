// The dense GEMM's schedule with sparse MMAs, which read the kept half of a and take its positions from a register.
// A panel of a spans two of b, so each has a pipeline of its own.
//
// hone: arch sm_90a
// hone: tune B_STAGES = 5, 4
// hone: tune CLUSTER = 2, 1
// hone: tune BAND = 16, 8, 32
// hone: map c_map = c in tiles of [16, 64]
// hone: map a_map = kept in tiles of [128, 64]
// hone: map b_map = b in tiles of [256 / CLUSTER, 64]
// hone: launch gemm<<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(c_map, a_map, b_map, positions, m, n, k)
#include <hone/tile.cuh>
#include <hone/tile/sparse.cuh>

using namespace hone::tile;

constexpr int kConsumers = 2, BM = 64 * kConsumers, BN = 256, BK = 64;

struct Storage {
  Pipeline<Shared<BM, BK>, 3> a;
  Pipeline<Shared<BN, BK>, B_STAGES, CLUSTER> b;
  Outbox<kConsumers, B_STAGES == 5 ? 1 : 2> outbox;
};

__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    gemm(const __grid_constant__ Map<16> c, const __grid_constant__ Map<BM> a,
         const __grid_constant__ Map<BN / CLUSTER> b, const unsigned short* positions, int m, int n, int k) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.a.init(kConsumers), shared.b.init(kConsumers);
  sync_cluster<CLUSTER>();
  const Schedule<BAND, CLUSTER> tiles(cdiv(m, BM), cdiv(n, BN));

  const auto produce = [&] {
    auto a_stages = shared.a.producer();
    auto b_stages = shared.b.producer();
    const int rank = rank_in_cluster<CLUSTER>();
    for (const Place tile : tiles) {
      for (int depth = 0; depth < k; depth += BK) {
        if (depth % (2 * BK) == 0) {
          const auto [kept, landed] = a_stages.acquire();
          start_load(kept, a, {tile.row * BM, depth / 2}, landed);
        }
        const auto [dense, landed] = b_stages.acquire();
        start_load<CLUSTER>(dense.band<BN / CLUSTER>(rank), b, {tile.col * BN + rank * BN / CLUSTER, depth}, landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto a_stages = shared.a.consumer();
    auto b_stages = shared.b.consumer();
    for (const Place tile : tiles) {
      const int top = tile.row * BM + 64 * consumer;
      const Positions own(positions, m, k, top);
      Floats<64, BN> sums;
      unsigned now[] = {own.at(0), own.at(BK)};
      for (int depth = 0; depth < k; depth += 2 * BK) {
        auto& kept = a_stages.acquire().band<64>(consumer);
        start_sparse_product<0>(sums, kept, now[0], transposed(b_stages.acquire()), depth > 0);
        start_sparse_product<1>(sums, kept, now[1], transposed(b_stages.acquire()), true);
        const int ahead = min(depth + 2 * BK, k - 2 * BK);
        const unsigned next[] = {own.at(ahead), own.at(ahead + BK)};
        wait_for_products<1>();
        b_stages.release();
        // An MMA reads its positions as it runs, so none may last into the next step. The other consumer fills the gap.
        wait_for_products(sums);
        a_stages.release(), b_stages.release();
        now[0] = next[0], now[1] = next[1];
      }
      shared.outbox.send(c, to_bf16(sums), {top, tile.col * BN});
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}
