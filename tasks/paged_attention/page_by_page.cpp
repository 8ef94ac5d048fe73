// A core takes a cache with all the queries that share it. It widens 16 keys and values at a time, once for all of them,
// and rescales their sums once for those.
//
// hone: tune CHUNK = 1, 4
// hone: define DIM = dim
#include <algorithm>
#include <cmath>
#include <hone/vector.hpp>

using hone::bf16, hone::Floats, hone::kLanes, hone::load, hone::T;

constexpr long kDim = DIM, kVectors = kDim / kLanes, kTile = 16, kMostQueries = 8;

struct Query {
  Floats sums[kVectors] = {};
  float total = 0, largest = -INFINITY;

  void take(const bf16* q, const float* keys, const float* values, long count, float scale) {
    float scores[kTile];
    for (long key = 0; key < count; ++key) {
      Floats dot = {};
      for (long d = 0; d < kDim; d += kLanes) dot += load(q + d) * load(keys + key * kDim + d);
      scores[key] = hone::sum_of_lanes(dot) * scale;
    }
    const float larger = std::max(largest, *std::max_element(scores, scores + count)),
                shrink = std::exp(largest - larger);
    largest = larger;
    total *= shrink;
    for (Floats& sum : sums) sum *= shrink;
    for (long key = 0; key < count; ++key) {
      const float weight = std::exp(scores[key] - larger);
      total += weight;
      for (long i = 0; i < kVectors; ++i) sums[i] += weight * load(values + key * kDim + i * kLanes);
    }
  }
};

extern "C" void paged_attention(bf16* y, const bf16* q, const T* k, const T* v, const int* table, const int* lengths,
                                int batch, int kv_heads, int queries, int span, int page, int /*dim*/, float scale,
                                float k_scale, float v_scale) {
#pragma omp parallel for schedule(dynamic, CHUNK)
  for (long cache = 0; cache < long{batch} * kv_heads; ++cache) {
    const long sequence = cache / kv_heads, length = lengths[sequence], first = cache * queries * kDim;
    Query all[kMostQueries];
    for (long key = 0; key < length; key += kTile) {
      const long row = (long{table[sequence * span + key / page]} * kv_heads + cache % kv_heads) * page + key % page;
      const long count = std::min(kTile, length - key);
      float keys[kTile * kDim], values[kTile * kDim];
      std::copy_n(k + row * kDim, count * kDim, keys);
      std::copy_n(v + row * kDim, count * kDim, values);
      for (long n = 0; n < queries; ++n) all[n].take(q + first + n * kDim, keys, values, count, scale * k_scale);
    }
    for (long i = 0; i < queries * kVectors; ++i) {
      const Query& query = all[i / kVectors];
      hone::store(y + first + i * kLanes, query.sums[i % kVectors] * (length > 0 ? v_scale / query.total : 0));
    }
  }
}
