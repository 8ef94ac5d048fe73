// Attention in one pass from sm_80 on, in any format but `split_f16`. All operands are packed, and pass through one ring a
// panel at a time, so a head may have any size. On Hopper in bf16 or f16, attention.cuh is faster.
#ifndef HONE_TILE_PANEL_ATTENTION_CUH
#define HONE_TILE_PANEL_ATTENTION_CUH

#include <hone/tile/epilogue.cuh>
#include <hone/tile/panel_ring.cuh>
#include <hone/tile/softmax.cuh>

namespace hone::tile {
namespace detail {

/// The weights of the keys of one panel of values, as an MMA's left operand.
template <Format kFormat, int kKeys>
__device__ __forceinline__ Bf16s<16, kPanelCols> weights_for_panel(const Floats<16, kKeys>& weights, int panel) {
  using Panel = Panel<kFormat>;
  constexpr int kWords = Panel::kDepth / Panel::kPerWord / 2;
  const float* const values = weights.values + panel * Panel::kDepth / 2;
  Bf16s<16, kPanelCols> words;
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if constexpr (Panel::kPerWord == 2) {
      words.words[i] = Panel::high_word(values + 2 * i);
    } else {
      // Of eight columns, a lane t holds 2t and 2t + 1, and tf32 wants t and t + 4 from it.
      const float* const pair = values + i / 4 * 4 + i % 2 * 2;
      const int source = lane() / 4 * 4 + i / 2 % 2 * 2 + lane() % 4 / 2;
      const float even = shuffle(pair[0], source), odd = shuffle(pair[1], source), weight = lane() % 2 ? odd : even;
      words.words[i] = Panel::high_word(&weight);
      if constexpr (Panel::kIsSplit) words.words[kWords + i] = Panel::low_word(&weight);
    }
  }
  return words;
}

/// The tensor cores truncate their sums, so a split format adds up its panels in f32.
template <Format kFormat, int kCols>
__device__ __forceinline__ void add_panel(Floats<16, kCols>& sums, Bf16s<16, kPanelCols> a,
                                          const Shared<128, kPanelCols>& stage) {
  constexpr bool kIsSplit = Panel<kFormat>::kIsSplit;
  Floats<16, kCols> own;
  Floats<16, kCols>& into = kIsSplit ? own : sums;
  start_panel_of_warp<kFormat>(into, a, reinterpret_cast<const Shared<kCols, kPanelCols>&>(stage), !kIsSplit);
  if constexpr (kHasWgmma) wait_for_products(into);
  if constexpr (kIsSplit) sums = map(Sum{}, sums, own);
}

}  // namespace detail

/// The body of a kernel with 256 threads and 49 KB of shared memory. It has a block for each layer, 128 queries and kWidth
/// columns of the values, which is 64 or 128. The operands are packed as `Order::by_panels`: queries and keys with a row
/// of `depth` numbers for each, and values with a row for each of their columns. The functions are those of `attend`,
/// with origins in column 0.
template <Format kFormat, int kWidth, Blind kBlind, class Where, class Span, class Score, class Finish>
__device__ __forceinline__ void attend_by_panels(const void* q, const void* k, const void* v, int depth,
                                                 AttentionSizes size, Where origins, Span span, Score score,
                                                 Finish finish) {
  using Panel = Panel<kFormat>;
  static_assert(kFormat != Format::split_f16, "weights have no scales; use split_tf32");
  using Ring = detail::PanelRing<256, 128>;
  struct Storage {
    union {
      typename Ring::Stage stages[Ring::kStages];
      Staging<Fastest::col, 1, kWidth> staging[8];
    };
    Barrier landed[Ring::kStages];
  };
  Storage& shared = shared_storage<Storage>();

  const unsigned across = cdiv(size.width, kWidth), down = cdiv(size.queries, 128);
  if (blockIdx.x >= size.layers * down * across) return;
  // Under a causal mask the last queries have most to do, so they start first.
  const int layer = blockIdx.x / across / down, top = (down - 1 - blockIdx.x / across % down) * 128;
  const int col = blockIdx.x % across * kWidth, first = top + threadIdx.x / 32 * 16, query = first + lane() / 4;
  const auto seen_by = [&](int query) { return detail::keys_seen(span, size, layer, query); };
  const detail::KeyRange seen[] = {seen_by(query), seen_by(query + 8)};

  // A step takes kKeys keys. Its turns bring a panel of the queries and of the keys in alternation, and then the values.
  constexpr int kKeys = 64, kValuePanels = kKeys / Panel::kDepth;
  const int begin = min(seen_by(top).begin, seen_by(top + 127).begin) / kKeys * kKeys;
  const int end = max(seen_by(top).end, seen_by(top + 127).end);
  const int panels = Panel::count(depth), panels_of_values = Panel::count(size.keys);
  const Origins of = origins(layer);

  Ring ring(shared.stages, shared.landed);
  int fetched = 0, next_key = begin, next_in_step = 0;
  const auto fetch_next = [&] {
    const auto fetch = [&](const void* from, long panel, int rows, int row, int most) {
      ring.fetch(fetched++, static_cast<const uint4*>(from) + 8 * (panel * rows + row),
                 next_key < end ? min(most, rows - row) : 0);
    };
    // A panel beyond the last key is not used, so any will do.
    const int of_values = min(next_key / Panel::kDepth + next_in_step - 2 * panels, panels_of_values - 1);
    if (next_in_step >= 2 * panels) {
      fetch(v, of.values.matrix * panels_of_values + of_values, size.width, col, kWidth);
    } else if (next_in_step % 2 == 0) {
      fetch(q, of.queries.matrix * panels + next_in_step / 2, size.queries, top, 128);
    } else {
      fetch(k, of.keys.matrix * panels + next_in_step / 2, size.keys, next_key, kKeys);
    }
    if (++next_in_step == 2 * panels + kValuePanels) next_in_step = 0, next_key += kKeys;
  };
  const auto take = [&]() -> const typename Ring::Stage& {
    const auto& stage = ring.await(fetched - (Ring::kStages - 1));
    fetch_next();
    return stage;
  };
  for (int turn = 0; turn < Ring::kStages - 1; ++turn) fetch_next();

  const auto times = [](float value, float factor) { return value * factor; };
  RunningSoftmax softmax;
  Floats<16, kWidth> sums = {};
#pragma unroll 1
  for (int key = begin; key < end; key += kKeys) {
    Floats<16, kKeys> scores = {};
#pragma unroll 1
    for (int panel = 0; panel < panels; ++panel) {
      Bf16s<16, kPanelCols> queries;
      load(queries, take(), first - top);
      detail::add_panel<kFormat>(scores, queries, take());
    }
    detail::apply_score(scores, score, size, layer, query, key);
    detail::hide_unseen(scores, seen, key);
    update_rows(sums, softmax.weigh(scores), times);
#pragma unroll
    for (int panel = 0; panel < kValuePanels; ++panel) {
      const auto& values = take();
      if (key + panel * Panel::kDepth < end)
        detail::add_panel<kFormat>(sums, detail::weights_for_panel<kFormat>(scores, panel), values);
    }
  }
  update_rows(sums, softmax.template inverse_totals<kBlind>(), times);

  __syncthreads();  // The ring becomes the staging.
  shared.staging[threadIdx.x / 32].write(&sums, {first, col, size.queries, size.width},
                                         [&](int at) { return finish(layer, at); });
}

}  // namespace hone::tile

#endif
