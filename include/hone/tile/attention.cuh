// Attention in one pass on Hopper, with any function of the scores. It is the kernel of tasks/attention, which explains
// the schedule, and it skips the keys that a block of queries cannot see.
#ifndef HONE_TILE_ATTENTION_CUH
#define HONE_TILE_ATTENTION_CUH

#include <hone/exp.cuh>
#include <hone/tile/epilogue.cuh>
#include <hone/tile/pipeline.cuh>
#include <hone/tile/rows.cuh>
#include <hone/tile/schedule.cuh>
#include <hone/tile/tma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {

struct AttentionSizes {
  int layers, queries, keys;
  /// Of a value, and of a result.
  int width;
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

namespace detail {

constexpr float kLog2E = 1.44269504f;

/// The softmax of a thread's two rows, which come in parts.
class RunningSoftmax {
 public:
  /// Turns scores into weights against the largest so far. Returns what earlier weights must be multiplied by.
  template <int kKeys>
  __device__ __forceinline__ PerRow weigh(Floats<64, kKeys>& scores) {
    const PerRow larger = map(Max{}, largest_, reduce_rows(scores, Max{}));
    update_rows(scores, larger, [](float score, float top) { return fast_exp(score - top); });
    return add(scores, larger, kLog2E);
  }

  /// The same for `factor` times each score, where that is positive. It saves two instructions of five.
  template <int kKeys>
  __device__ __forceinline__ PerRow weigh(Floats<64, kKeys>& scores, float factor) {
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
  template <int kKeys>
  __device__ __forceinline__ PerRow add(const Floats<64, kKeys>& weights, PerRow larger, float to_log2) {
    const PerRow shrink = map([=](float old, float now) { return fast_exp2((old - now) * to_log2); }, largest_, larger);
    quarter_totals_ = map([](float total, float by, float added) { return total * by + added; }, quarter_totals_,
                          shrink, reduce_quarters(weights));
    largest_ = larger;
    return shrink;
  }

  PerRow largest_ = PerRow::filled(kLowest), quarter_totals_ = PerRow::filled(0);
};

struct KeyRange {
  int begin, end;
};

template <class Score>
constexpr bool kIsScaled = false;
template <>
inline constexpr bool kIsScaled<Scaled> = true;

/// Hides the keys that the thread's rows do not see. `key` is that of the tile's first column.
template <int kKeys>
__device__ __forceinline__ void hide_unseen(Floats<64, kKeys>& scores, const KeyRange (&seen)[2], int key) {
  if (__all_sync(~0u, key >= max(seen[0].begin, seen[1].begin) && key + kKeys <= min(seen[0].end, seen[1].end))) return;
#pragma unroll
  for (int i = 0; i < scores.kCount; ++i) {
    const KeyRange own = seen[scores.half(i)];
    if (unsigned(key + scores.col(i) - own.begin) >= unsigned(own.end - own.begin)) scores.values[i] = -INFINITY;
  }
}

template <Format kFormat, int kKeys>
__device__ __forceinline__ Bf16s<64, kKeys> rounded(const Floats<64, kKeys>& weights) {
  Bf16s<64, kKeys> words;
#pragma unroll
  for (int i = 0; i < weights.kCount; i += 2) words.words[i / 2] = Panel<kFormat>::high_word(weights.values + i);
  return words;
}

}  // namespace detail

/// The body of a persistent kernel with `__launch_bounds__(384, 1)` and 227 KB of shared memory. A block takes 128 queries
/// of kDepth, and kKeys keys at a time; values have kWidth. Both sizes are multiples of 64, with zeros beyond the real ones.
///
/// `key_layer(layer)` tells where a layer's keys and values are. `span(layer, query)` gives a `KeySpan`, whose ends must
/// not fall as the query grows. `score` is `Scaled`, or `score(layer, query)(key, dot product)`.
/// `finish(layer, column)(query, result)` writes.
template <Format kFormat, int kDepth, int kWidth, int kKeys, Blind kBlind, class KeyLayer, class Span, class Score,
          class Finish>
__device__ __forceinline__ void attend(const Map<64, 3>& q, const Map<kKeys, 3>& k, const Map<kKeys, 3>& v,
                                       AttentionSizes size, KeyLayer key_layer, Span span, Score score, Finish finish) {
  constexpr MmaType kType = Panel<kFormat>::kType;
  static_assert(kType != MmaType::tf32 && !Panel<kFormat>::kIsSplit, "attention is in bf16 or f16");
  constexpr int kStages = 2;
  struct Queries {
    Shared<64, kDepth> of[2];
  };
  struct Storage {
    Pipeline<Queries, 1> queries;
    Pipeline<Shared<kKeys, kDepth>, kStages> keys;
    Pipeline<Shared<kKeys, kWidth>, kStages> values;
    Staging<Fastest::col, 1, kWidth> staging[8];
  };
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) {
    shared.queries.init(2);
    shared.keys.init(2);
    shared.values.init(2);
  }
  __syncthreads();
  const Schedule<> blocks(size.layers, cdiv(size.queries, 128));

  const auto seen_by = [&](int layer, int query) {
    const KeySpan wanted = span(layer, min(query, size.queries - 1));
    const long begin = min(max(wanted.begin, 0L), long(size.keys));
    return detail::KeyRange{int(begin), int(min(max(wanted.end, begin), long(size.keys)))};
  };
  // The first keys of a block's first step and of its last. It has at least one, and runs from the last keys back.
  const auto steps_of = [&](int layer, int block) {
    const detail::KeyRange top = seen_by(layer, block * 128), bottom = seen_by(layer, block * 128 + 127);
    const int begin = min(top.begin, bottom.begin), end = max(top.end, bottom.end);
    return int2{begin + max(end - begin - 1, 0) / kKeys * kKeys, begin};
  };

  const auto produce = [&] {
    auto queries = shared.queries.producer();
    auto keys = shared.keys.producer();
    auto values = shared.values.producer();
    const auto fetch = [](auto& pipeline, const Map<kKeys, 3>& from, Corner at) {
      const auto [stage, landed] = pipeline.acquire();
      start_load(stage, from, at, landed);
    };
    for (const Place at : blocks) {
      const int2 steps = steps_of(at.row, at.col);
      const int layer = key_layer(at.row);
      fetch(keys, k, {steps.x, 0, layer});
      const auto [stage, landed] = queries.acquire();
      for (int i = 0; i < 2; ++i) start_load(stage.of[i], q, {at.col * 128 + 64 * i, 0, at.row}, landed);
      for (int key = steps.x; key >= steps.y; key -= kKeys) {
        if (key > steps.y) fetch(keys, k, {key - kKeys, 0, layer});
        fetch(values, v, {key, 0, layer});
      }
    }
  };

  const auto consume = [&](int consumer) {
    auto queries = shared.queries.consumer();
    auto keys = shared.keys.consumer();
    auto values = shared.values.consumer();
    const Turns<2> turns(consumer);
    const auto times = [](float value, float factor) { return value * factor; };
    for (const Place at : blocks) {
      const int layer = at.row, first = at.col * 128 + 16 * warp(), query = first + lane() / 4;
      const int2 steps = steps_of(layer, at.col);
      const detail::KeyRange seen[] = {seen_by(layer, query), seen_by(layer, query + 8)};
      Shared<64, kDepth>& mine = queries.acquire().of[consumer];
      detail::RunningSoftmax softmax;
      Floats<64, kKeys> scores;
      Floats<64, kWidth> sums = {};
      const auto weigh = [&](int key) {
        if constexpr (detail::kIsScaled<Score>) {
          const bool is_positive = score.factor > 0;
          if (!is_positive) update_rows(scores, PerRow::filled(score.factor), times);
          detail::hide_unseen(scores, seen, key);
          return softmax.weigh(scores, is_positive ? score.factor : 1);
        } else {
          const decltype(score(0, 0)) of_row[] = {score(layer, min(query, size.queries - 1)),
                                                  score(layer, min(query + 8, size.queries - 1))};
#pragma unroll
          for (int i = 0; i < scores.kCount; ++i)
            scores.values[i] = of_row[scores.half(i)](min(key + scores.col(i), size.keys - 1), scores.values[i]);
          detail::hide_unseen(scores, seen, key);
          return softmax.weigh(scores);
        }
      };

      start_product<kType>(scores, mine, transposed(keys.acquire()));
      wait_for_products(scores);
      keys.release();
      weigh(steps.x);
      Bf16s<64, kKeys> weights = detail::rounded<kFormat>(scores);
      const Shared<kKeys, kWidth>* weighed = &values.acquire();

      for (int key = steps.x - kKeys; key >= steps.y; key -= kKeys) {
        const auto& next_keys = keys.acquire();
        turns.wait();
        start_product<kType>(scores, mine, transposed(next_keys));
        start_product<kType>(sums, weights, *weighed, true);
        turns.pass();

        wait_for_products<1>(scores);
        keys.release();
        const PerRow shrink = weigh(key);
        weighed = &values.acquire();

        wait_for_products(sums);
        values.release();
        update_rows(sums, shrink, times);
        weights = detail::rounded<kFormat>(scores);
      }
      queries.release();

      start_product<kType>(sums, weights, *weighed, true);
      const PerRow inverse_totals = softmax.template inverse_totals<kBlind>();
      wait_for_products(sums);
      values.release();
      update_rows(sums, inverse_totals, times);
      shared.staging[warp()].write(&sums, {first, 0, size.queries, size.width},
                                   [&](int col) { return finish(layer, col); });
    }
  };

  split_roles<2>(produce, consume);
}

}  // namespace hone::tile

#endif
