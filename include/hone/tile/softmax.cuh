// What the attention kernels share: the keys that a query sees, and a softmax whose scores come a tile at a time.
#ifndef HONE_TILE_SOFTMAX_CUH
#define HONE_TILE_SOFTMAX_CUH

#include <hone/exp.cuh>
#include <hone/tile/rows.cuh>

namespace hone::tile {

struct AttentionSizes {
  int layers, queries, keys;
  /// Of a value, and of a result.
  int width;
};

/// Where one layer of an operand lies in a stack of matrices, which may be wider than it.
struct Origin {
  long matrix, col;
};

struct Origins {
  Origin queries, keys, values;
};

/// The keys that a query sees. They may reach beyond those that there are.
struct KeySpan {
  long begin, end;
};

/// In place of a function, for scores that are the dot products times a number.
struct Scaled {
  float factor;
};

/// What a query gets that sees no key.
enum class Blind { nan, zero };

struct Times {
  __device__ __forceinline__ float operator()(float value, float factor) const { return value * factor; }
};

constexpr float kLog2E = 1.44269504f;

/// The softmax of a thread's two rows, which come in parts.
class RunningSoftmax {
 public:
  /// Turns scores into weights against the largest so far. Returns what earlier weights must be multiplied by.
  template <int kRows, int kKeys>
  __device__ __forceinline__ PerRow weigh(Floats<kRows, kKeys>& scores) {
    const PerRow larger = map(Max{}, largest_, reduce_rows(scores, Max{}));
    update_rows(scores, larger, [](float score, float top) { return fast_exp(score - top); });
    return add(scores, larger, kLog2E);
  }

  /// The same for `factor` times each score, where that is positive. It saves two instructions of five.
  template <int kRows, int kKeys>
  __device__ __forceinline__ PerRow weigh(Floats<kRows, kKeys>& scores, float factor) {
    const float to_log2 = factor * kLog2E;
    const PerRow larger =
        map([=](float old, float score) { return fmaxf(old, score * to_log2); }, largest_, reduce_rows(scores, Max{}));
    update_rows(scores, larger, [=](float score, float top) { return fast_exp2(fmaf(score, to_log2, -top)); });
    return add(scores, larger, 1);
  }

  template <Blind kBlind>
  __device__ __forceinline__ PerRow inverse_totals() const {
    return map([](float total) { return kBlind == Blind::zero && total == 0 ? 0 : __fdividef(1, total); },
               merge_quarters(quarter_totals_));
  }

 private:
  template <int kRows, int kKeys>
  __device__ __forceinline__ PerRow add(const Floats<kRows, kKeys>& weights, PerRow larger, float to_log2) {
    const PerRow shrink = map([=](float old, float now) { return fast_exp2((old - now) * to_log2); }, largest_, larger);
    quarter_totals_ = map([](float total, float by, float added) { return total * by + added; }, quarter_totals_,
                          shrink, reduce_quarters(weights));
    largest_ = larger;
    return shrink;
  }

  PerRow largest_ = PerRow::filled(kLowest), quarter_totals_ = PerRow::filled(0);
};

namespace detail {

struct KeyRange {
  int begin, end;
};

template <class Score>
constexpr bool kIsScaled = false;
template <>
inline constexpr bool kIsScaled<Scaled> = true;

/// Hides the keys that the thread's rows do not see. `key` is that of the tile's first column.
template <int kRows, int kKeys>
__device__ __forceinline__ void hide_unseen(Floats<kRows, kKeys>& scores, const KeyRange (&seen)[2], int key) {
  if (__all_sync(~0u, key >= max(seen[0].begin, seen[1].begin) && key + kKeys <= min(seen[0].end, seen[1].end))) return;
#pragma unroll
  for (int i = 0; i < scores.kCount; ++i) {
    const KeyRange own = seen[scores.half(i)];
    if (unsigned(key + scores.col(i) - own.begin) >= unsigned(own.end - own.begin)) scores.values[i] = -INFINITY;
  }
}

/// Those of a query's `KeySpan` that there are. A query beyond the last sees what that does.
template <class Span>
__device__ __forceinline__ KeyRange keys_seen(const Span& span, AttentionSizes size, int layer, int query) {
  const KeySpan wanted = span(layer, min(query, size.queries - 1));
  const long begin = min(max(wanted.begin, 0L), long(size.keys));
  return {int(begin), int(min(max(wanted.end, begin), long(size.keys)))};
}

/// Turns dot products into scores. `query` is the thread's first, and `key` that of the tile's first column.
template <int kRows, int kKeys, class Score>
__device__ __forceinline__ void apply_score(Floats<kRows, kKeys>& dots, const Score& score, AttentionSizes size,
                                            int layer, int query, int key) {
  const decltype(score(0, 0)) of_row[] = {score(layer, min(query, size.queries - 1)),
                                          score(layer, min(query + 8, size.queries - 1))};
#pragma unroll
  for (int i = 0; i < dots.kCount; ++i)
    dots.values[i] = of_row[dots.half(i)](min(key + dots.col(i), size.keys - 1), dots.values[i]);
}

}  // namespace detail
}  // namespace hone::tile

#endif
