// All layers in one launch. Each multiprocessor has a share of every matrix's rows, which a producer streams through a
// ring without a pause. Between two products the blocks publish their results and wait for each other's, while the ring fills
// with the next weights. A head's attention is split among four blocks. All blocks must run at once.
//
// hone: arch sm_90a
// hone: tune COLS = 512, 1024
// hone: tune IN_FLIGHT = 3, 2, 4
// hone: define STAGES = 5120 / COLS
// hone: define DIM = dim
// hone: scratch f32 exchanged[64 + layers * (2 * hidden + ffn + kv_heads * ((queries + 2) * dim + 4 * queries * (dim + 8)))]
// hone: zero exchanged
// hone: launch decode<<<SM_COUNT, 288, 227 << 10>>>(y, k, v, exchanged, x, norms, w_qkv, w_out, w_gated, w_down, cosines, sines, layers, hidden, ffn, kv_heads, queries, seq, capacity, eps, scale)
#include <hone/exp.cuh>

#include "exchange.cuh"
#include "weight_stream.cuh"

using namespace hone::tile;

constexpr int kSplits = 4, kLanes = DIM / 8;
constexpr int kMostHidden = 4096, kMostCols = 16384;  // The limits in task.toml.

/// Eight elements of a head's result, over some of the keys: `sums` add up exp(score - exps.max) * value.
struct Part {
  hone::ExpSum exps = hone::no_exps();
  float sums[8] = {};

  __device__ __forceinline__ void add(const Part& other) {
    const float max = fmaxf(exps.max, other.exps.max);
    const float mine = hone::fast_exp(exps.max - max), theirs = hone::fast_exp(other.exps.max - max);
    exps = {max, exps.sum * mine + other.exps.sum * theirs};
    for (int i = 0; i < 8; ++i) sums[i] = sums[i] * mine + other.sums[i] * theirs;
  }

  /// kLanes lanes share each key. The first `count` of them count.
  template <int kKeys>
  __device__ __forceinline__ void take(const float (&q)[8], const Pack (&k)[kKeys], const Pack (&v)[kKeys], int count) {
    Part added;
    float scores[kKeys];
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      float dot = 0;
      for (int i = 0; i < 8; ++i) dot += q[i] * k[key][i];
      dot = hone::warp_reduce<kLanes>(dot);
      added.exps.max = fmaxf(added.exps.max, scores[key] = key < count ? dot : -INFINITY);
    }
#pragma unroll
    for (int key = 0; key < kKeys; ++key) {
      const float weight = hone::fast_exp(scores[key] - added.exps.max);
      added.exps.sum += weight;
      for (int i = 0; i < 8; ++i) added.sums[i] += weight * v[key][i];
    }
    add(added);
  }
};

struct Storage {
  Ring ring;
  Pack vector[kMostCols / 8];
  float residual[kMostHidden];
  float squares[kWarps];
  float2 rotations[DIM / 2];
  Part parts[kWarps][kLanes];
};

/// What the blocks exchange in one layer. A part has its sums, and then its maximum and its total, four times each.
struct Vectors {
  float *input, *qkv, *parts, *middle, *gated, *end;

  __device__ Vectors(float* start, int hidden, int ffn, int kv_heads, int queries)
      : input(start),
        qkv(input + hidden),
        parts(qkv + (queries + 2) * kv_heads * DIM),
        middle(parts + queries * kv_heads * kSplits * (DIM + 8)),
        gated(middle + hidden),
        end(gated + ffn) {}

  __device__ float* part(int head, int split) const { return parts + (head * kSplits + split) * (DIM + 8); }
};

// These three fill `shared.vector`. This one leaves out the norm's factor, and returns it.
__device__ __forceinline__ float receive_normed(Storage& shared, GridBarrier<kConsumers>& barrier, const float* from,
                                                const bf16* gains, int hidden, float eps) {
  constexpr int kEach = kMostHidden / 8 / kThreads;
  const auto col_of = [](int i) { return 8 * (i * kThreads + int(threadIdx.x)); };
  Pack own_gains[kEach] = {};
  for (int i = 0; i < kEach; ++i) {
    if (col_of(i) < hidden) own_gains[i] = hone::load(gains + col_of(i));
  }
  barrier.wait();
  float values[kEach][8], squares = 0;
  receive(values, [&](int i) { return col_of(i) < hidden ? from + col_of(i) : nullptr; });
  for (int i = 0; i < 8 * kEach; ++i) squares += values[i / 8][i % 8] * values[i / 8][i % 8];
  squares = hone::warp_reduce(squares);
  if (lane() == 0) shared.squares[threadIdx.x / 32] = squares;
  for (int i = 0; i < kEach && col_of(i) < hidden; ++i) {
    shared.vector[col_of(i) / 8] = Pack::from([&](int j) { return values[i][j] * own_gains[i][j]; });
    for (int j = 0; j < 8; ++j) shared.residual[col_of(i) + j] = values[i][j];
  }
  sync_consumers<kConsumers>();
  return rsqrtf(hone::warp_reduce<kWarps>(shared.squares[lane() % kWarps]) / hidden + eps);
}

__device__ __forceinline__ void receive_gated(Storage& shared, const float* from, int ffn) {
  for (int first = threadIdx.x; 8 * first < ffn; first += 4 * kThreads) {
    float values[4][8];
    receive(values,
            [&](int i) { return 8 * (first + i * kThreads) < ffn ? from + 8 * (first + i * kThreads) : nullptr; });
    for (int i = 0; i < 4; ++i) shared.vector[first + i * kThreads] = Pack::from([&](int j) { return values[i][j]; });
  }
  sync_consumers<kConsumers>();
}

__device__ __forceinline__ void receive_heads(Storage& shared, const Vectors& vectors, int heads) {
  for (int p = threadIdx.x; p < heads * kLanes; p += kThreads) {
    float values[2 * kSplits][8];
    receive(values, [&](int i) { return vectors.part(p / kLanes, i / 2) + (i % 2 == 0 ? p % kLanes * 8 : DIM); });
    Part whole;
#pragma unroll
    for (int split = 0; split < kSplits; ++split) {
      Part part = {{values[2 * split + 1][0], values[2 * split + 1][4]}};
      for (int i = 0; i < 8; ++i) part.sums[i] = values[2 * split][i];
      whole.add(part);
    }
    shared.vector[p] = Pack::from([&](int i) { return __fdividef(whole.sums[i], whole.exps.sum); });
  }
  sync_consumers<kConsumers>();
}

// Has L2 fetch the first of them while the queries are still to be computed.
__device__ __forceinline__ void prefetch_keys(const bf16* k, const bf16* v, int begin, int end) {
  const int bytes = 2 * DIM * min(end - begin, 512);
  if (bytes == 0) return;
  start_prefetch(k + begin * DIM, bytes);
  start_prefetch(v + begin * DIM, bytes);
}

// Over the cached keys from `begin` up to `end`. The first of them are on their way before the query is there.
__device__ __forceinline__ Part attend(const bf16* k, const bf16* v, int begin, int end, const float* const (&qkv)[3],
                                       bool takes_new_key, float scale) {
  constexpr int kKeys = 8, kGroups = kThreads / kLanes;
  const int group = threadIdx.x / kLanes, col = threadIdx.x % kLanes * 8;
  Pack keys[kKeys], values[kKeys];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < kKeys; ++i) {
      const int key = first + i * kGroups + group;
      keys[i] = key < end ? hone::load(k + key * DIM + col) : Pack{};
      values[i] = key < end ? hone::load(v + key * DIM + col) : Pack{};
    }
  };
  fetch(begin);
  float own[3][8];
  receive(own, [&](int i) { return i == 0 || (takes_new_key && group == 0) ? qkv[i] + col : nullptr; });
  for (float& value : own[0]) value *= scale;
  Part part;
  if (takes_new_key && threadIdx.x < 32) {
    part.take<1>(own[0], {Pack::from([&](int i) { return own[1][i]; })}, {Pack::from([&](int i) { return own[2][i]; })},
                 group == 0);
  }
  for (int first = begin; first < end; first += kKeys * kGroups) {
    if (first > begin) fetch(first);
    part.take(own[0], keys, values, cdiv(end - first - group, kGroups));
  }
  return part;
}

__device__ __forceinline__ void publish_part(Storage& shared, Part part, float* to) {
  for (int mask = kLanes; mask < 32; mask *= 2) part.add(hone::shuffle_xor(part, mask));
  sync_consumers<kConsumers>();
  if (lane() < kLanes) shared.parts[threadIdx.x / 32][lane()] = part;
  sync_consumers<kConsumers>();
  if (threadIdx.x >= DIM + 8) return;
  const int col = threadIdx.x % DIM;
  float max = hone::kLowest, total = 0, sum = 0;
  for (const auto& of_warp : shared.parts) max = fmaxf(max, of_warp[0].exps.max);
  for (const auto& of_warp : shared.parts) {
    const float weight = hone::fast_exp(of_warp[0].exps.max - max);
    total += weight * of_warp[0].exps.sum;
    sum += weight * of_warp[col / 8].sums[col % 8];
  }
  publish(to + threadIdx.x, threadIdx.x < DIM ? sum : col < 4 ? max : total);
}

__global__ void __launch_bounds__(kThreads + 32, 1)
    decode(bf16* y, bf16* k, bf16* v, float* all_vectors, const bf16* x, const bf16* norms, const bf16* w_qkv,
           const bf16* w_out, const bf16* w_gated, const bf16* w_down, const float* __restrict__ cosines,
           const float* __restrict__ sines, int layers, int hidden, int ffn, int kv_heads, int queries, int seq,
           int capacity, float eps, float scale) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.ring.init(kConsumers);
  __syncthreads();
  const int heads = queries * kv_heads;
  const auto weights_of = [&](int layer, int product) {
    Weights w = product == 0   ? Weights{w_qkv, (heads + 2 * kv_heads) * DIM, hidden, DIM / 2}
                : product == 1 ? Weights{w_out, hidden, heads * DIM, 1}
                : product == 2 ? Weights{w_gated, 2 * ffn, hidden, ffn}
                               : Weights{w_down, hidden, ffn, 1};
    w.start += size_t(layer) * w.rows * w.cols;
    return w;
  };

  if (warp() == kWarps) {
    if (!is_elected()) return;
    Fetcher ring(shared.ring);
    for (int i = 0; i < 4 * layers; ++i) fetch(ring, weights_of(i / 4, i % 4));
    return;
  }

  auto ring = shared.ring.consumer();
  // The barrier's counter comes first, in a cache line of its own.
  GridBarrier<kConsumers> barrier(reinterpret_cast<unsigned*>(all_vectors));
  if (threadIdx.x < DIM / 2) shared.rotations[threadIdx.x] = {cosines[threadIdx.x], sines[threadIdx.x]};
  Vectors vectors(all_vectors + 64, hidden, ffn, kv_heads, queries);
  for (int i = blockIdx.x * kThreads + threadIdx.x; i < hidden; i += gridDim.x * kThreads)
    publish(vectors.input + i, x[i]);
  for (int layer = 0; layer < layers; ++layer, vectors = {vectors.end, hidden, ffn, kv_heads, queries}) {
    const auto cache_of = [&](bf16* all, int head) { return all + size_t(layer * kv_heads + head) * capacity * DIM; };

    const auto first_key = [&](int split) { return (seq - 1) * split / kSplits; };
    if (const int head = blockIdx.x / kSplits, split = blockIdx.x % kSplits;
        threadIdx.x == 0 && head < heads && head % queries == 0)
      prefetch_keys(cache_of(k, head / queries), cache_of(v, head / queries), first_key(split), first_key(split + 1));

    float factor = receive_normed(shared, barrier, vectors.input, norms + 2 * layer * hidden, hidden, eps);
    multiply(ring, weights_of(layer, 0), shared.vector, [&](int row, float a, float b) {
      const int head = row / DIM - heads, i = row % DIM;
      const auto [cosine, sine] = head < kv_heads ? shared.rotations[i] : float2{1, 0};
      const float turned[] = {(a * cosine - b * sine) * factor, (b * cosine + a * sine) * factor};
      for (int half = 0; half < 2; ++half) publish(vectors.qkv + row + half * DIM / 2, turned[half]);
      if (head < 0) return;
      bf16* kept = (head < kv_heads ? cache_of(k, head) : cache_of(v, head - kv_heads)) + (seq - 1) * DIM + i;
      kept[0] = turned[0], kept[DIM / 2] = turned[1];
    });

    for (int job = blockIdx.x; job < heads * kSplits; job += gridDim.x) {
      const int head = job / kSplits, split = job % kSplits, own = head / queries;
      const float* const qkv[] = {vectors.qkv + head * DIM, vectors.qkv + (heads + own) * DIM,
                                  vectors.qkv + (heads + kv_heads + own) * DIM};
      publish_part(
          shared,
          attend(cache_of(k, own), cache_of(v, own), first_key(split), first_key(split + 1), qkv, split == 0, scale),
          vectors.part(head, split));
    }

    barrier.wait();
    receive_heads(shared, vectors, heads);
    multiply(ring, weights_of(layer, 1), shared.vector, [&](int row, float a, float b) {
      publish(vectors.middle + row, shared.residual[row] + a);
      publish(vectors.middle + row + 1, shared.residual[row + 1] + b);
    });

    factor = receive_normed(shared, barrier, vectors.middle, norms + (2 * layer + 1) * hidden, hidden, eps);
    multiply(ring, weights_of(layer, 2), shared.vector, [&](int row, float gate, float up) {
      gate *= factor;
      publish(vectors.gated + row, __fdividef(gate, 1 + hone::fast_exp(-gate)) * up * factor);
    });

    barrier.wait();
    receive_gated(shared, vectors.gated, ffn);
    multiply(ring, weights_of(layer, 3), shared.vector, [&](int row, float a, float b) {
      const float sums[] = {shared.residual[row] + a, shared.residual[row + 1] + b};
      for (int i = 0; i < 2; ++i) {
        if (layer + 1 < layers) publish(vectors.end + row + i, sums[i]);
        if (layer + 1 == layers) y[row + i] = sums[i];
      }
    });
  }
}
