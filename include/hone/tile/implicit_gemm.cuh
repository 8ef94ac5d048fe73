// A whole GEMM whose left operand is never stored: each thread computes the numbers that the tensor cores want from it,
// straight into registers. That suits a convolution's windows, and a large matrix that meets a thin one. It needs sm_80,
// and uses wgmma where it is built for sm_90a.
#ifndef HONE_TILE_IMPLICIT_GEMM_CUH
#define HONE_TILE_IMPLICIT_GEMM_CUH

#include <hone/tile/epilogue.cuh>
#include <hone/tile/panel_ring.cuh>

namespace hone::tile {
namespace detail {

template <class Column>
constexpr bool kIsPlain = false;
template <>
inline constexpr bool kIsPlain<PlainColumns> = true;

/// A thread's share of one panel of its warp's kTiles x 16 rows. Loads stay under way until `fragments` needs them.
template <Format kFormat, int kTiles, class From>
class Gathered {
  using Panel = tile::Panel<kFormat>;
  /// Of a thread, in a tile.
  static constexpr int kWords = Panel::kDepth / Panel::kPerWord / 2;

 public:
  __device__ __forceinline__ Gathered(const From& from, int layer, int row)
      : from_(from),
        lines_{line_at(layer, row), line_at(layer, row + 8), line_at(layer, row + 16), line_at(layer, row + 24)} {}

  __device__ __forceinline__ void gather(int panel) {
    const auto column_at = [&](int at) {
      const int inside = min(panel * Panel::kDepth + at, from_.depth - 1);
      __builtin_assume(inside >= 0);
      return from_.column(inside);
    };
    // Each lane works out a column for the whole warp.
    const decltype(column_at(0)) columns[] = {column_at(lane()), column_at(32 + lane())};
    for_each_column([&](int first, int at, auto number_in) {
      const auto column =
          kIsPlain<decltype(from_.column)> ? column_at(first + at) : shuffle(columns[first / 32], first + at);
#pragma unroll
      for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = lines_[line](column);
    });
  }

  __device__ __forceinline__ void clear_beyond_depth(int panel) {
    for_each_column([&](int first, int at, auto number_in) {
      const bool is_inside = panel * Panel::kDepth + first + at < from_.depth;
#pragma unroll
      for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = is_inside ? number_in(line) : 0;
    });
  }

  __device__ __forceinline__ Bf16s<16, kPanelCols> fragments(int tile) const {
    Bf16s<16, kPanelCols> rounded;
#pragma unroll
    for (int i = 0; i < kWords; ++i) {
      rounded.words[i] = Panel::high_word(numbers_[tile][i]);
      if constexpr (Panel::kIsSplit) rounded.words[kWords + i] = Panel::low_word(numbers_[tile][i]);
    }
    return rounded;
  }

 private:
  using Line = decltype(static_cast<const From*>(nullptr)->line(0, 0));

  __device__ __forceinline__ Line line_at(int layer, int row) const {
    return from_.line(layer, min(row + lane() / 4, from_.rows - 1));
  }

  /// Calls visit(first, at, the function that gives each line's number) for the thread's columns `first + at`. Only `at`
  /// depends on the lane.
  template <class Visit>
  __device__ __forceinline__ void for_each_column(Visit visit) {
#pragma unroll
    for (int i = 0; i < kWords / 2 * Panel::kPerWord; ++i) {
      const int pair = i / Panel::kPerWord, within = i % Panel::kPerWord;
      visit(4 * pair * Panel::kPerWord + within, lane() % 4 * Panel::kPerWord,
            [&](int line) -> float& { return numbers_[line / 2][2 * pair + line % 2][within]; });
    }
  }

  const From& from_;
  const Line lines_[4];
  float numbers_[kTiles][kWords][Panel::kPerWord];
};

}  // namespace detail

/// The second of `__launch_bounds__`: so many blocks leave each thread the registers that it needs.
template <Format kFormat, int kThreads, int kTiles, int kCols>
constexpr int kResidentBlocks =
    (65536 / (kTiles * (kCols / (Panel<kFormat>::kIsSplit ? 1 : 2) + Panel<kFormat>::kDepth / 2 + 20) + 40) + 48) /
    kThreads;

/// The body of a kernel with 128 or 256 threads, and a block for each tile of kThreads / 2 * kTiles rows and kCols
/// columns, in each part. It needs 1 KB of shared memory, and 384 bytes for each column but at least 160 for each thread.
/// `panels` holds the right operand, packed as `Order::by_panels`.
template <int kThreads, int kTiles, int kCols, class Product>
__device__ __forceinline__ void multiply_gathered(const void* panels, const Product& product) {
  using Panel = Panel<Product::kFormat>;
  static_assert(Product::kFormat != Format::split_f16, "gathered rows have no scales; use split_tf32");
  using Ring = detail::PanelRing<kThreads, kCols>;
  struct Storage {
    union {
      typename Ring::Stage stages[Ring::kStages];
      Staging<Product::kFastest, kTiles, kCols> staging[kThreads / 32];
    };
    Barrier landed[Ring::kStages];
  };
  Storage& shared = shared_storage<Storage>();

  constexpr int kRows = kThreads / 2 * kTiles;
  const unsigned down = cdiv(product.left.rows, kRows), across = cdiv(product.right.rows, kCols);
  if (blockIdx.x >= product.part_count() * down * across) return;
  const int top = blockIdx.x / across % down * kRows, col = blockIdx.x % across * kCols;
  const int row = top + threadIdx.x / 32 * 16 * kTiles;
  const auto part = product.part(blockIdx.x / across / down, {top, top + kRows - 1, col, col + kCols - 1});
  const int turns = part.end - part.begin, depth = product.left.depth;

  Ring ring(shared.stages, shared.landed);
  const long first_panel = long(part.layer) * Panel::count(depth) + part.begin;
  const auto fetch = [&](int turn) {
    const uint4* const from = static_cast<const uint4*>(panels) + 8 * ((first_panel + turn) * product.right.rows + col);
    ring.fetch(turn, from, turn < turns ? min(kCols, product.right.rows - col) : 0);
  };
  for (int turn = 0; turn < Ring::kStages - 1; ++turn) fetch(turn);

  detail::Gathered<Product::kFormat, kTiles, decltype(product.left)> gathered(product.left, part.layer, row);
  Floats<16, kCols> sums[kTiles] = {};

  // The next panel's loads arrive during this one's MMAs.
  const auto add_panel = [&](int turn, bool has_next) {
    Bf16s<16, kPanelCols> fragments[kTiles];
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile) fragments[tile] = gathered.fragments(tile);
    const auto& stage = ring.await(turn);
    fetch(turn + Ring::kStages - 1);
    if (has_next) gathered.gather(part.begin + turn + 1);
    Floats<16, kCols> own[kTiles];
    auto& into = Panel::kIsSplit ? own : sums;
#pragma unroll
    for (int tile = 0; tile < kTiles; ++tile)
      detail::start_panel_of_warp<Product::kFormat>(into[tile], fragments[tile], stage, !Panel::kIsSplit);
    if constexpr (detail::kHasWgmma) wait_for_products(into[0], into[kTiles - 1]);
      // The tensor cores truncate their sums, which a split format cannot afford for long.
#pragma unroll
    for (int tile = 0; Panel::kIsSplit && tile < kTiles; ++tile) sums[tile] = map(Sum{}, sums[tile], own[tile]);
  };

  if (turns > 0) {
    gathered.gather(part.begin);
#pragma unroll 1
    for (int turn = 0; turn < turns - 1; ++turn) add_panel(turn, true);
    gathered.clear_beyond_depth(part.end - 1);
    add_panel(turns - 1, false);
  }

  __syncthreads();  // The ring becomes the staging.
  shared.staging[threadIdx.x / 32].finish(sums, product, part, row, col);
}

}  // namespace hone::tile

#endif
