// Attention in one pass on Hopper, with any function of the scores. It is the kernel of tasks/attention, which explains
// the schedule, and it skips the keys that a block of queries cannot see.
#ifndef HONE_TILE_ATTENTION_CUH
#define HONE_TILE_ATTENTION_CUH

#include <hone/tile/epilogue.cuh>
#include <hone/tile/pipeline.cuh>
#include <hone/tile/schedule.cuh>
#include <hone/tile/softmax.cuh>
#include <hone/tile/tma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {

/// The body of a persistent kernel with `__launch_bounds__(384, 1)` and 227 KB of shared memory. A block takes 128 queries
/// of kDepth, and kKeys keys at a time; values have kWidth. Both sizes are multiples of 64, with zeros beyond the real ones.
///
/// `origins(layer)` gives the `Origins` of its operands. `span(layer, query)` gives a `KeySpan`, whose ends must
/// not fall as the query grows. `score` is `Scaled`, or `score(layer, query)(key, dot product)`.
/// `finish(layer, column)(query, result)` writes.
template <Format kFormat, int kDepth, int kWidth, int kKeys, Blind kBlind, class Where, class Span, class Score,
          class Finish>
__device__ __forceinline__ void attend(const Map<64, 3>& q, const Map<kKeys, 3>& k, const Map<kKeys, 3>& v,
                                       AttentionSizes size, Where origins, Span span, Score score, Finish finish) {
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

  const auto seen_by = [&](int layer, int query) { return detail::keys_seen(span, size, layer, query); };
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
    const auto corner = [](Origin origin, int row) { return Corner{row, int(origin.col), int(origin.matrix)}; };
    const auto fetch = [](auto& pipeline, const Map<kKeys, 3>& from, Corner at) {
      const auto [stage, landed] = pipeline.acquire();
      start_load(stage, from, at, landed);
    };
    for (const Place at : blocks) {
      const int2 steps = steps_of(at.row, at.col);
      const Origins of = origins(at.row);
      fetch(keys, k, corner(of.keys, steps.x));
      const auto [stage, landed] = queries.acquire();
      for (int i = 0; i < 2; ++i) start_load(stage.of[i], q, corner(of.queries, at.col * 128 + 64 * i), landed);
      for (int key = steps.x; key >= steps.y; key -= kKeys) {
        if (key > steps.y) fetch(keys, k, corner(of.keys, key - kKeys));
        fetch(values, v, corner(of.values, key));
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
          detail::apply_score(scores, score, size, layer, query, key);
          detail::hide_unseen(scores, seen, key);
          return softmax.weigh(scores);
        }
      };

      start_product<kType>(scores, mine, transposed(keys.acquire()));
      wait_for_products(scores);
      keys.release();
      weigh(steps.x);
      Bf16s<64, kKeys> weights = rounded<kFormat>(scores);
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
        weights = rounded<kFormat>(scores);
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
