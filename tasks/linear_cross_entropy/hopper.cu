// The tokens go in four chunks or more, each through three GEMMs, with no pass over its logits in between. The first
// GEMM stores their exponentials. A row of those is its gradient but for the label's entry and a factor, which goes into
// the second GEMM's epilogue and into the third's other operand.
//
// The exponentials of a tile's row are taken against a shift, near their largest power of two in steps of 96. bf16 has
// the range for that. Most often all of a row's tiles have one shift, and else the others are scaled afterwards.
//
// hone: arch sm_90a
// hone: define ROWS = 256 * min(cdiv(tokens, 1024), 16)
// hone: define TILES = cdiv(vocab, 256)
// hone: scratch bf16 exps[ROWS, 256 * TILES]
// hone: scratch f32 parts[ROWS, TILES, 2]
// hone: scratch f32 of_label[ROWS]
// hone: scratch f32 factors[ROWS]
// hone: scratch bf16 scaled_x[ROWS, hidden]
// hone: scratch f32 losses[tokens]
// hone: scratch f32 share[1]
// hone: map x_in = x in tiles of [128, 64]
// hone: map w_rows = w in tiles of [128, 64]
// hone: map w_in = w in tiles of [64, 64]
// hone: map exps_out = exps in tiles of [16, 64]
// hone: map exps_in = exps in tiles of [64, 64]
// hone: map scaled_in = scaled_x in tiles of [64, 64]
// hone: map dx_out = dx in tiles of [16, 64]
// hone: map dw_out = dw in tiles of [16, 64]
// hone: launch count<<<1, 1024>>>(share, labels, tokens)
// hone: for chunk < cdiv(tokens, ROWS)
// hone: launch exponentiate<<<SM_COUNT / 2 * 2, 384, 227 << 10>>>(exps_out, parts, of_label, x_in, w_rows, labels, chunk * ROWS, min(tokens - chunk * ROWS, ROWS), vocab, hidden)
// hone: launch normalise<<<ROWS, 256>>>(exps, factors, scaled_x, losses, parts, of_label, share, x, labels, chunk * ROWS, tokens, TILES, hidden)
// hone: launch differentiate<<<SM_COUNT / 2 * 2, 384, 227 << 10>>>(dx_out, dw_out, exps_in, w_in, scaled_in, factors, chunk * ROWS, min(tokens - chunk * ROWS, ROWS), vocab, hidden)
// hone: end
// hone: launch add_up<<<1, 1024>>>(loss, losses, tokens)
#include <cuda_bf16.h>

#include <hone/exp.cuh>
#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;
using Pack = hone::Pack<bf16>;

constexpr int kConsumers = 2, kCluster = 2, BM = 64 * kConsumers, BN = 256, BK = 64;
constexpr float kLog2E = 1.44269504f;

using Sums = Floats<64, BN>;

template <class Stage>
struct Storage {
  Pipeline<Stage, 4, kCluster> inputs;
  Outbox<kConsumers, 2> outbox;
};

/// Of a token's logits in one tile, but for its label's. They are counted in powers of two.
struct Part {
  float shift, total;
};

// Each token adds a fraction of its own. Logits near zero would else all round alike, and dw would add up their errors.
__device__ __forceinline__ float shift_for(float largest, unsigned token) {
  return 96 * rintf(fmaxf(largest, -1e30f) * (1.0f / 96)) + float(token * 2654435761u >> 24) * (1.0f / 256);
}

__global__ void count(float* share, const int* labels, int tokens) {
  int counted = 0;
  for (int token = threadIdx.x; token < tokens; token += blockDim.x) counted += labels[token] >= 0;
  counted = hone::block_reduce(counted);
  if (threadIdx.x == 0) *share = 1.0f / max(counted, 1);
}

// Takes the label's logit out of the thread's two rows, and hides the columns from `cols` on.
__device__ __forceinline__ void set_aside(Sums& logits, const int (&labels)[2], float* of_label, int cols) {
  if (!__any_sync(~0u, cols < BN || unsigned(labels[0]) < BN || unsigned(labels[1]) < BN)) return;
  const int own[] = {labels[0] - logits.col(0), labels[1] - logits.col(0)}, own_cols = cols - logits.col(0);
#pragma unroll
  for (int i = 0; i < logits.kCount; ++i) {
    const int col = i / 4 * 8 + i % 2;
    if (col == own[logits.half(i)]) of_label[logits.row(i)] = logits.values[i] * kLog2E;
    if (col == own[logits.half(i)] || col >= own_cols) logits.values[i] = -INFINITY;
  }
}

__global__ void __launch_bounds__(384, 1) __cluster_dims__(kCluster)
    exponentiate(const __grid_constant__ Map<16> exps, Part* parts, float* of_label, const __grid_constant__ Map<BM> x,
                 const __grid_constant__ Map<BN / kCluster> w, const int* __restrict__ labels, int first, int rows,
                 int vocab, int hidden) {
  struct Stage {
    Shared<BM, BK> x;
    Shared<BN, BK> w;
  };
  auto& shared = shared_storage<Storage<Stage>>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  sync_cluster<kCluster>();
  const Schedule<32, kCluster> tiles(cdiv(rows, BM), cdiv(vocab, BN));

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    const int rank = rank_in_cluster<kCluster>();
    for (const Place tile : tiles) {
      for (int depth = 0; depth < hidden; depth += BK) {
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.x, x, {first + tile.row * BM, depth}, landed);
        start_load<kCluster>(stage.w.band<BN / kCluster>(rank), w, {tile.col * BN + rank * BN / kCluster, depth},
                             landed);
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const Place tile : tiles) {
      const int top = tile.row * BM + 64 * consumer, left = tile.col * BN;
      const auto label_of = [&](int row) { return row < rows ? labels[first + row] : -1; };
      const int own_labels[] = {label_of(top + Sums::row(0)), label_of(top + Sums::row(2))};
      Sums logits;
      sum_stages(logits, inputs, cdiv(hidden, BK), [&](Stage& stage, bool adds) {
        start_product(logits, stage.x.band<64>(consumer), transposed(stage.w), adds);
      });
      set_aside(logits, {max(own_labels[0], -1) - left, max(own_labels[1], -1) - left}, of_label + top, vocab - left);
      PerRow shifts = reduce_rows(logits, hone::Max{});
      for (int i = 0; i < 2; ++i)
        shifts.values[i] = shift_for(shifts.values[i] * kLog2E, first + top + Sums::row(2 * i));
      update_rows(logits, shifts,
                  [](float logit, float shift) { return hone::fast_exp2(fmaf(logit, kLog2E, -shift)); });
      const PerRow totals = reduce_rows(logits);
      shared.outbox.send(exps, to_bf16(logits), {top, left});
      for (int i = 0; lane() % 4 == 0 && i < 2; ++i)
        parts[(top + Sums::row(2 * i)) * cdiv(vocab, BN) + tile.col] = {shifts.values[i], totals.values[i]};
    }
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}

// A block has one row. It finds the factor that makes the row a gradient, which is zero if its label is ignored.
__global__ void __launch_bounds__(256)
    normalise(bf16* exps, float* factors, bf16* scaled_x, float* losses, const Part* parts, const float* of_label,
              const float* share, const bf16* x, const int* labels, int first, int tokens, int tiles, int hidden) {
  const size_t row = blockIdx.x, token = first + row;
  const int label = token < tokens ? labels[token] : -1;
  exps += row * tiles * BN;
  parts += row * tiles;
  float factor = 0, loss = 0;
  if (label >= 0) {
    const float logit = of_label[row];
    float shift = shift_for(logit, token), others = 0;
    for (int tile = threadIdx.x; tile < tiles; tile += 256) shift = fmaxf(shift, parts[tile].shift);
    shift = hone::block_reduce<256>(shift, hone::Max{});
    for (int tile = threadIdx.x; tile < tiles; tile += 256)
      others += parts[tile].total * exp2f(parts[tile].shift - shift);
    others = hone::block_reduce<256>(others);

    for (int tile = threadIdx.x / 32; tile < tiles; tile += 8) {
      if (parts[tile].shift == shift) continue;
      const float by = exp2f(parts[tile].shift - shift);
      const Pack old = hone::load(exps + tile * BN + 8 * lane());
      hone::store(exps + tile * BN + 8 * lane(), Pack::from([&](int i) { return old[i] * by; }));
    }
    __syncthreads();
    if (threadIdx.x == 0) exps[label] = -others;
    const float own = exp2f(logit - shift);
    factor = *share / (own + others);
    loss = *share * (own > others ? log1pf(others / own) : (shift - logit + log2f(own + others)) / kLog2E);
  }
  if (threadIdx.x == 0) factors[row] = factor;
  if (threadIdx.x == 0 && token < tokens) losses[token] = loss;
  for (int col = 8 * threadIdx.x; col < hidden; col += 8 * 256) {
    const Pack values = label >= 0 ? hone::load(x + token * hidden + col) : Pack{};
    hone::store(scaled_x + row * hidden + col, Pack::from([&](int i) { return values[i] * factor; }));
  }
}

// Calls `of_x(tile)` for this block's tiles of dx, which are few and deep, and then `of_w(tile)` for its tiles of dw. A
// cluster that has one of the first fewer makes up for that with the second.
template <class OfX, class OfW>
__device__ __forceinline__ void for_each_tile(int rows, int vocab, int hidden, OfX of_x, OfW of_w) {
  const int cluster = blockIdx.x / kCluster, clusters = gridDim.x / kCluster, cols = cdiv(hidden, BN);
  const int deep = cdiv(rows, kCluster * BM) * cols, shallow = cdiv(vocab, kCluster * BM) * cols,
            busier = deep % clusters;
  const int making_up = busier > 0 ? min(shallow, (clusters - busier) * (cdiv(vocab, BK) / (cdiv(rows, BK) + 1))) : 0;
  const auto place = [&](int index) {
    return Place{index / cols * kCluster + rank_in_cluster<kCluster>(), index % cols};
  };
  for (int index = cluster; index < deep; index += clusters) of_x(place(index));
  for (int index = cluster - busier; index >= 0 && index < making_up; index += clusters - busier) of_w(place(index));
  for (int index = making_up + cluster; index < shallow; index += clusters) of_w(place(index));
}

__global__ void __launch_bounds__(384, 1) __cluster_dims__(kCluster)
    differentiate(const __grid_constant__ Map<16> dx, const __grid_constant__ Map<16> dw,
                  const __grid_constant__ Map<64> exps, const __grid_constant__ Map<BK> w,
                  const __grid_constant__ Map<BK> scaled_x, const float* factors, int first, int rows, int vocab,
                  int hidden) {
  struct Stage {
    Shared<64, 64> exps[kConsumers];
    Shared<BK, BN> other;
  };
  auto& shared = shared_storage<Storage<Stage>>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  sync_cluster<kCluster>();

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    const auto fetch = [&](Place tile, bool is_of_x) {
      for (int depth = 0; depth < (is_of_x ? vocab : rows); depth += BK) {
        const auto [stage, landed] = inputs.acquire();
        for (int i = 0, top = tile.row * BM; i < kConsumers; ++i, top += 64)
          start_load(stage.exps[i], exps, is_of_x ? Corner{top, depth} : Corner{depth, top}, landed);
        for (int i = rank_in_cluster<kCluster>(); i < BN / 64; i += kCluster)
          start_load<kCluster>(stage.other.panel(i), is_of_x ? w : scaled_x, {depth, tile.col * BN + 64 * i}, landed);
      }
    };
    for_each_tile(
        rows, vocab, hidden, [&](Place tile) { fetch(tile, true); }, [&](Place tile) { fetch(tile, false); });
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    const auto of_x = [&](Place tile) {
      const int top = tile.row * BM + 64 * consumer;
      Sums sums;
      sum_stages(sums, inputs, cdiv(vocab, BK),
                 [&](Stage& stage, bool adds) { start_product(sums, stage.exps[consumer], stage.other, adds); });
      const PerRow own = {factors[top + sums.row(0)], factors[top + sums.row(2)]};
      update_rows(sums, own, [](float sum, float factor) { return factor == 0 ? 0 : sum * factor; });
      shared.outbox.send(dx, to_bf16(sums), {first + top, tile.col * BN});
    };
    const auto of_w = [&](Place tile) {
      Sums sums;
      sum_stages(sums, inputs, cdiv(rows, BK), [&](Stage& stage, bool adds) {
        start_product(sums, transposed(stage.exps[consumer]), stage.other, adds);
      });
      shared.outbox.send(dw, to_bf16(sums), {tile.row * BM + 64 * consumer, tile.col * BN}, /*adds=*/first > 0);
    };
    for_each_tile(rows, vocab, hidden, of_x, of_w);
    wait_for_stores();
  };

  split_roles<kConsumers>(produce, consume);
}

__global__ void add_up(float* loss, const float* losses, int tokens) {
  float sum = 0;
  for (int token = threadIdx.x; token < tokens; token += blockDim.x) sum += losses[token];
  sum = hone::block_reduce(sum);
  if (threadIdx.x == 0) *loss = sum;
}
