// Attention in one pass on Hopper, with any function of the scores. It skips the keys that a block of queries cannot see.
#ifndef HONE_TILE_ATTENTION_CUH
#define HONE_TILE_ATTENTION_CUH

#include <hone/tile/attention_pipeline.cuh>
#include <hone/tile/epilogue.cuh>
#include <hone/tile/schedule.cuh>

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
  struct Storage {
    AttentionPipeline<kDepth, kWidth, kKeys> inputs;
    Staging<Fastest::col, 1, kWidth> staging[8];
  };
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init();
  __syncthreads();
  const Schedule<> blocks(size.layers, cdiv(size.queries, 128));

  const auto seen_by = [&](int layer, int query) { return detail::keys_seen(span, size, layer, query); };
  // A block has at least one step, and runs from its last keys back.
  struct Steps {
    int count, last_key;

    __device__ __forceinline__ int key(int step) const { return last_key - step * kKeys; }
  };
  const auto steps_of = [&](int layer, int block) {
    const detail::KeyRange top = seen_by(layer, block * 128), bottom = seen_by(layer, block * 128 + 127);
    const int begin = min(top.begin, bottom.begin), more = max(max(top.end, bottom.end) - begin - 1, 0) / kKeys;
    return Steps{more + 1, begin + more * kKeys};
  };

  const auto produce = [&] {
    auto inputs = shared.inputs.producer(q, k, v);
    const auto corner = [](Origin origin, int row) { return Corner{row, int(origin.col), int(origin.matrix)}; };
    for (const Place at : blocks) {
      const Steps steps = steps_of(at.row, at.col);
      const Origins of = origins(at.row);
      inputs.fetch(
          corner(of.queries, at.col * 128), steps.count, [&](int step) { return corner(of.keys, steps.key(step)); },
          [&](int step) { return corner(of.values, steps.key(step)); });
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer(consumer);
    for (const Place at : blocks) {
      const int layer = at.row, first = at.col * 128 + 16 * warp(), query = first + lane() / 4;
      const Steps steps = steps_of(layer, at.col);
      const detail::KeyRange seen[] = {seen_by(layer, query), seen_by(layer, query + 8)};
      const auto weigh = [&](RunningSoftmax& softmax, Floats<64, kKeys>& scores, int step) {
        if constexpr (detail::kIsScaled<Score>) {
          const bool is_positive = score.factor > 0;
          if (!is_positive) update_rows(scores, PerRow::filled(score.factor), Times{});
          detail::hide_unseen(scores, seen, steps.key(step));
          return softmax.weigh(scores, is_positive ? score.factor : 1);
        } else {
          detail::apply_score(scores, score, size, layer, query, steps.key(step));
          detail::hide_unseen(scores, seen, steps.key(step));
          return softmax.weigh(scores);
        }
      };
      Floats<64, kWidth> results =
          inputs.template attend<kFormat, kBlind>(inputs.acquire_queries(), steps.count, weigh);
      shared.staging[warp()].write(&results, {first, 0, size.queries, size.width},
                                   [&](int col) { return finish(layer, col); });
    }
  };

  split_roles<2>(produce, consume);
}

}  // namespace hone::tile

#endif
