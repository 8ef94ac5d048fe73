// A block keeps 128 keys and values, with their gradients in registers, while the queries stream past. It computes the
// weights transposed, a key to a row, so that they and their gradients go from registers into the MMAs for dv and dk.
// The queries' gradients come from all blocks, and TMA adds them up in f32, in the order in which threads hold them.
// reference.cpp has the formulas.
//
// hone: arch sm_90a
// hone: define DIM = dim
// hone: define CAUSAL = causal
// hone: define BM = 8192 / dim
// hone: define LAYERS = batch * kv_heads * queries
// hone: scratch f32 stats[LAYERS, cdiv(seq, BM), 2, BM]
// hone: scratch f32 dq_sums[LAYERS * cdiv(seq, BM) * 256, 32]
// hone: map sums_map = dq_sums in tiles of [32, 32]
// hone: map dq_map = dq[LAYERS, seq, dim] in tiles of [16, 64]
// hone: map dk_map = dk[batch * kv_heads, seq, dim] in tiles of [16, 64]
// hone: map dv_map = dv[batch * kv_heads, seq, dim] in tiles of [16, 64]
// hone: map dy_map = dy[LAYERS, seq, dim] in tiles of [BM, 64]
// hone: map q_map = q[LAYERS, seq, dim] in tiles of [BM, 64]
// hone: map k_map = k[batch * kv_heads, seq, dim] in tiles of [64, 64]
// hone: map v_map = v[batch * kv_heads, seq, dim] in tiles of [64, 64]
// hone: launch prepare<<<LAYERS * cdiv(seq, BM), 256>>>(stats, dq_sums, dy, y, lse, seq)
// hone: launch backward<<<dim3(cdiv(seq, 128), batch * kv_heads), 384, 227 << 10>>>(sums_map, dk_map, dv_map, dy_map, q_map, k_map, v_map, stats, queries, seq, scale)
// hone: launch round_dq<<<LAYERS * cdiv(seq, BM), 256>>>(dq_map, dq_sums, seq, scale)
#include <cuda_bf16.h>

#include <hone/exp.cuh>
#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;

constexpr int kConsumers = 2, BN = 64 * kConsumers;
constexpr float kLog2E = 1.44269504f;

/// A consumer's half of a step's dq: half of its columns, or of its rows if it has only 64 columns.
using Part = Floats<64, 64>;
__device__ __forceinline__ Place part_of(int consumer) { return DIM == 64 ? Place{consumer, 0} : Place{0, consumer}; }

/// Of a step's queries. Past the last one, `lse` is infinite, and so all weights are zero.
struct Stats {
  float lse[BM], delta[BM];
};

// A block has one step's queries, and also clears their sums.
__global__ void __launch_bounds__(256)
    prepare(Stats* __restrict__ stats, float4* __restrict__ dq_sums, const bf16* __restrict__ dy,
            const bf16* __restrict__ y, const float* __restrict__ lse, int seq) {
  constexpr int kLanes = DIM / 8;
  const int steps = cdiv(seq, BM), top = blockIdx.x % steps * BM, col = threadIdx.x % kLanes * 8;
  float deltas[4] = {}, lses[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int query = top + (256 * i + threadIdx.x) / kLanes;
    const size_t row = size_t(blockIdx.x / steps) * seq + min(query, seq - 1);
    const auto slopes = hone::load(dy + row * DIM + col), results = hone::load(y + row * DIM + col);
    for (int j = 0; j < 8; ++j) deltas[i] += slopes[j] * results[j];
    lses[i] = query < seq ? lse[row] * kLog2E : INFINITY;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const int row = (256 * i + threadIdx.x) / kLanes;
    const float delta = hone::warp_reduce<kLanes>(deltas[i]);
    if (col == 0) stats[blockIdx.x].lse[row] = lses[i], stats[blockIdx.x].delta[row] = delta;
  }
  for (int i = 0; i < 8; ++i) dq_sums[(size_t(blockIdx.x) * 8 + i) * 256 + threadIdx.x] = {};
}

struct Keys {
  Shared<64, DIM> k[kConsumers], v[kConsumers];
};

struct Stage {
  Shared<BM, DIM> q, dy;
  Stats stats;
};

struct Storage {
  Pipeline<Keys, 1> keys;
  Pipeline<Stage, 2, 1, /*kIsReadByThreads=*/true> steps;
  Shared<64, BM> ds[2][kConsumers];  // Both consumers read both, so steps take turns.
  SharedBytes<32> parts[4 * kConsumers];
  Outbox<kConsumers, 1> outbox;
};

__device__ __forceinline__ void add_part(const Map<32>& sums, SharedBytes<32>& slot, const Part& part, int step) {
  wait_for_stores();
  __syncwarp();
#pragma unroll
  for (int i = 0; i < part.kCount; i += 4)
    reinterpret_cast<float4&>(slot.piece(i + lane() / 8, lane() % 8 * 8)) = {part.values[i], part.values[i + 1],
                                                                             part.values[i + 2], part.values[i + 3]};
  publish_writes();
  __syncwarp();
  const int row = step * 256 + 32 * warp();
  if (is_elected()) start_store(sums, slot, {row}, /*adds=*/true);
}

__global__ void __launch_bounds__(384, 1)
    backward(const __grid_constant__ Map<32> dq_sums, const __grid_constant__ Map<16, 3> dk,
             const __grid_constant__ Map<16, 3> dv, const __grid_constant__ Map<BM, 3> dy,
             const __grid_constant__ Map<BM, 3> q, const __grid_constant__ Map<64, 3> k,
             const __grid_constant__ Map<64, 3> v, const Stats* stats, int queries, int seq, float scale) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) {
    shared.keys.init(kConsumers);
    shared.steps.init(kConsumers);
  }
  __syncthreads();
  const int cache = blockIdx.y, first_key = blockIdx.x * BN, steps = cdiv(seq, BM);
  const auto for_each_step = [&](auto visit) {
    for (int layer = cache * queries; layer < (cache + 1) * queries; ++layer) {
      for (int step = CAUSAL ? first_key / BM : 0; step < steps; ++step) visit(layer, step);
    }
  };

  const auto produce = [&] {
    auto keys = shared.keys.producer();
    const auto [own, keys_landed] = keys.acquire();
    for (int i = 0; i < kConsumers; ++i) {
      start_load(own.k[i], k, {first_key + 64 * i, 0, cache}, keys_landed);
      start_load(own.v[i], v, {first_key + 64 * i, 0, cache}, keys_landed);
    }
    auto inputs = shared.steps.producer();
    for_each_step([&](int layer, int step) {
      const auto [stage, landed] = inputs.acquire(2 * sizeof(Stage::q) + sizeof(Stats));
      start_load(stage.q, q, {step * BM, 0, layer}, landed);
      start_load(stage.dy, dy, {step * BM, 0, layer}, landed);
      start_bulk_load(&stage.stats, stats + layer * steps + step, sizeof(Stats), landed);
    });
  };

  const auto consume = [&](int consumer) {
    Keys& keys = shared.keys.consumer().acquire();
    auto inputs = shared.steps.consumer();
    const int top = first_key + 64 * consumer;
    Floats<64, DIM> key_sums = {}, value_sums = {};
    int turn = 0;
    for_each_step([&](int layer, int step) {
      Stage& stage = inputs.acquire();
      Floats<64, BM> p, ds;
      start_product(p, keys.k[consumer], transposed(stage.q));
      start_product(ds, keys.v[consumer], transposed(stage.dy));

      wait_for_products<1>(p);
      if (top + 64 > (CAUSAL ? min(step * BM + 1, seq) : seq)) {
        p.for_each([&](float& dot, int row, int col) {
          if (top + row >= seq || (CAUSAL && top + row > step * BM + col)) dot = -INFINITY;
        });
      }
      p.for_each(
          [&](float& dot, int, int col) { dot = hone::fast_exp2(fmaf(dot, scale * kLog2E, -stage.stats.lse[col])); });
      wait_for_products(ds);
#pragma unroll
      for (int i = 0; i < ds.kCount; ++i) ds.values[i] = p.values[i] * (ds.values[i] - stage.stats.delta[ds.col(i)]);
      Bf16s<64, BM> weights = to_bf16(p), slopes = to_bf16(ds);
      auto& all_slopes = shared.ds[turn ^= 1];
      store(all_slopes[consumer], slopes);
      publish_writes();
      start_product(value_sums, weights, stage.dy, true);

      sync_consumers<kConsumers>();
      Part part;
      const Place own = part_of(consumer);
#pragma unroll
      for (int i = 0; i < kConsumers; ++i)
        start_product(part, transposed(all_slopes[i].panel(own.row)), keys.k[i].panel(own.col), i > 0);
      start_product(key_sums, slopes, stage.q, true);
      wait_for_products<1>(part);
      add_part(dq_sums, shared.parts[warp()], part, layer * steps + step);
      wait_for_products(key_sums, value_sums);
      inputs.release();
    });
    shared.outbox.send(dv, to_bf16(value_sums), {top, 0, cache});
    shared.outbox.send(dk, to_bf16(map([&](float sum) { return sum * scale; }, key_sums)), {top, 0, cache});
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}

__global__ void __launch_bounds__(256)
    round_dq(const __grid_constant__ Map<16, 3> dq, const float4* dq_sums, int seq, float scale) {
  __shared__ Outbox<kConsumers, 1> outbox;
  Part part;
#pragma unroll
  for (int i = 0; i < part.kCount; i += 4) {
    const float4 sums = dq_sums[((size_t(blockIdx.x) * 8 + threadIdx.x / 32) * 8 + i / 4) * 32 + lane()];
    for (int j = 0; j < 4; ++j) part.values[i + j] = (&sums.x)[j] * scale;
  }
  const int steps = cdiv(seq, BM);
  const Place own = part_of(warp() / 4);
  outbox.send(dq, to_bf16(part), {int(blockIdx.x % steps * BM) + 64 * own.row, 64 * own.col, int(blockIdx.x / steps)});
  wait_for_stores();
}
