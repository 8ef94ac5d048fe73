// A whole GEMM whose left operand is never stored: each thread computes the numbers that the tensor cores want from it,
// straight into registers. That suits a convolution's windows, and a large matrix that meets a thin one. It needs sm_80,
// and uses wgmma where it is built for sm_90a.
#ifndef HONE_TILE_IMPLICIT_GEMM_CUH
#define HONE_TILE_IMPLICIT_GEMM_CUH

#include <hone/tile/barrier.cuh>
#include <hone/tile/epilogue.cuh>
#include <hone/tile/warp_mma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {
namespace detail {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasWgmma = true;
#else
constexpr bool kHasWgmma = false;
#endif

template <class Column>
constexpr bool kIsPlain = false;
template <>
inline constexpr bool kIsPlain<PlainColumns> = true;

/// A thread's share of one panel of its warp's kTiles x 16 rows. Loads stay under way until `fragment` needs them.
template <Format kFormat, int kTiles, class From>
class Gathered {
  using Panel = tile::Panel<kFormat>;
  static constexpr int kStepDepth = 8 * Panel::kPerWord;

 public:
  static constexpr int kSteps = Panel::kDepth / kStepDepth;

  __device__ __forceinline__ Gathered(const From& from, int layer, int row, int end)
      : from_(from),
        end_(end),
        lines_{line_at(layer, row), line_at(layer, row + 8), line_at(layer, row + 16), line_at(layer, row + 24)} {}

  /// Each lane works out a column of the panel for the whole warp.
  __device__ __forceinline__ void turn_to(int panel) {
    first_ = panel * Panel::kDepth;
#pragma unroll
    for (int i = 0; i < 2; ++i) columns_[i] = column_at(32 * i + lane());
  }

  __device__ __forceinline__ void gather(int step) {
    if (first_ + step * kStepDepth >= end_) return;
    for_each_column(step, [&](int at, auto number_in) {
      const Column column = kIsPlain<decltype(from_.column)> ? column_at(at) : shuffle(columns_[step * kStepDepth / 32], at);
#pragma unroll
      for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = lines_[line](column);
    });
  }

  __device__ __forceinline__ void clear_beyond_end() {
    if (first_ + Panel::kDepth <= end_) return;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      for_each_column(step, [&](int at, auto number_in) {
#pragma unroll
        for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = first_ + at < end_ ? number_in(line) : 0;
      });
    }
  }

  /// A split format's low parts follow its high ones.
  __device__ __forceinline__ Bf16s<16, Panel::kIsSplit ? 32 : 16> fragment(int tile, int step) const {
    Bf16s<16, Panel::kIsSplit ? 32 : 16> rounded;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      rounded.words[i] = Panel::high_word(numbers_[tile][4 * step + i]);
      if constexpr (Panel::kIsSplit) rounded.words[4 + i] = Panel::low_word(numbers_[tile][4 * step + i]);
    }
    return rounded;
  }

 private:
  using Line = decltype(static_cast<const From*>(nullptr)->line(0, 0));
  using Column = decltype(static_cast<const From*>(nullptr)->column(0));

  __device__ __forceinline__ Line line_at(int layer, int row) const {
    return from_.line(layer, min(row + lane() / 4, from_.rows - 1));
  }

  __device__ __forceinline__ Column column_at(int at) const {
    const int inside = min(first_ + at, from_.depth - 1);
    __builtin_assume(inside >= 0);
    return from_.column(inside);
  }

  /// Calls visit(place in the panel, the function that gives each line's number) for the thread's columns of a step.
  template <class Visit>
  __device__ __forceinline__ void for_each_column(int step, Visit visit) {
#pragma unroll
    for (int i = 0; i < 2 * Panel::kPerWord; ++i) {
      const int half = i / Panel::kPerWord, within = i % Panel::kPerWord;
      visit((8 * step + 4 * half + lane() % 4) * Panel::kPerWord + within,
            [&](int line) -> float& { return numbers_[line / 2][4 * step + 2 * half + line % 2][within]; });
    }
  }

  const From& from_;
  const int end_;
  const Line lines_[4];
  int first_;
  Column columns_[2];
  float numbers_[kTiles][4 * kSteps][Panel::kPerWord] = {};
};

/// The shared memory through which the packed operand passes. Hopper fills it by bulk copies, and Ampere by `cp.async`.
template <int kThreads, int kCols>
class PanelRing {
 public:
  static constexpr int kStages = 3;
  using Stage = Shared<kCols, kPanelCols>;

  __device__ __forceinline__ PanelRing(Stage* stages, Barrier* landed) : stages_(stages), landed_(landed) {
    if constexpr (kHasWgmma) {
      if (threadIdx.x == 0) {
        for (int i = 0; i < kStages; ++i) landed[i].init(1);
      }
    }
  }

  /// Of the block's `turn`th panel, which has so many rows, or none after the last. No warp may still read the stage.
  __device__ __forceinline__ void fetch(int turn, const uint4* from, int rows) {
    Stage& stage = stages_[turn % kStages];
    if constexpr (kHasWgmma) {
      if (threadIdx.x == 0 && rows > 0) start_bulk_load(stage.address(), from, rows * kPanelRowBytes, landed_[turn % kStages]);
    } else {
#pragma unroll
      for (int first = 0; first < 8 * kCols; first += kThreads) {
        if (const int piece = first + threadIdx.x; piece < 8 * rows)
          hone::start_copy(reinterpret_cast<Pack<unsigned>*>(stage.bytes) + piece, &from[piece].x);
      }
      close_batch();
    }
  }

  /// For the whole block, when `kStages - 1` more panels than `turn` have been asked for.
  __device__ __forceinline__ const Stage& await(int turn) {
    if constexpr (kHasWgmma) {
      landed_[turn % kStages].wait(turn / kStages % 2);
    } else {
      wait_for_batches<kStages - 2>();
      __syncthreads();
    }
    return stages_[turn % kStages];
  }

 private:
  Stage* const stages_;
  Barrier* const landed_;
};

/// Starts to add one step of a b' to each warp's 16 rows.
template <Format kFormat, int kCols, int kWords>
__device__ __forceinline__ void start_step(Floats<16, kCols>& sums, const Bf16s<16, kWords>& a,
                                           const Shared<kCols, kPanelCols>& b, int step, bool adds) {
  using Panel = Panel<kFormat>;
  if constexpr (!kHasWgmma) {
    if (!adds) sums = {};
  }
#pragma unroll
  for (int i = 0; i < Panel::kMmas; i += 2) {
    if (!Panel::kIsSplit && i > 0) break;
    const uint4 left = left_at(a, Panel::left_step(i) / 2 * kDepthStep);
    const int right = kDepthStep * (Panel::right_step(i) + step);
    if constexpr (kHasWgmma) {
      wgmma<Panel::kType, kCols, true, false>(sums.values, left, descriptor(b, 0, right), adds || i > 0);
    } else {
      add_step<Panel::kType>(sums, left, b, right);
    }
  }
}

}  // namespace detail

/// The second of `__launch_bounds__`: so many blocks leave each thread the registers that it needs.
template <Format kFormat, int kThreads, int kTiles, int kCols>
constexpr int kResidentBlocks =
    (65536 / (kTiles * (kCols / (Panel<kFormat>::kIsSplit ? 1 : 2) + Panel<kFormat>::kDepth / 2 + 16) + 40) + 48) / kThreads;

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
  const auto part = product.part(blockIdx.x / across / down);
  const int row = blockIdx.x / across % down * kRows + threadIdx.x / 32 * 16 * kTiles, col = blockIdx.x % across * kCols;
  const int turns = part.end - part.begin, depth = product.left.depth;

  Ring ring(shared.stages, shared.landed);
  const long first_panel = long(part.layer) * Panel::count(depth) + part.begin;
  const auto fetch = [&](int turn) {
    const uint4* const from = static_cast<const uint4*>(panels) + 8 * ((first_panel + turn) * product.right.rows + col);
    ring.fetch(turn, from, turn < turns ? min(kCols, product.right.rows - col) : 0);
  };
  for (int turn = 0; turn < Ring::kStages - 1; ++turn) fetch(turn);

  detail::Gathered<Product::kFormat, kTiles, decltype(product.left)> gathered(product.left, part.layer, row,
                                                                            min(depth, part.end * Panel::kDepth));
  Floats<16, kCols> sums[kTiles] = {};
  if (turns > 0) {
    gathered.turn_to(part.begin);
#pragma unroll
    for (int step = 0; step < gathered.kSteps; ++step) gathered.gather(step);
  }
  __syncthreads();  // The ring's barriers are ready.

  // Each step's MMAs run while the same step of the next panel is gathered.
  for (int turn = 0; turn < turns; ++turn) {
    gathered.clear_beyond_end();
    gathered.turn_to(part.begin + turn + 1);
    const auto& stage = ring.await(turn);
    Floats<16, kCols> own[kTiles];
    auto& into = Panel::kIsSplit ? own : sums;
#pragma unroll
    for (int step = 0; step < gathered.kSteps; ++step) {
      decltype(gathered.fragment(0, 0)) fragments[kTiles];
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) fragments[tile] = gathered.fragment(tile, step);
      if constexpr (detail::kHasWgmma) open_products(fragments[0], fragments[kTiles - 1]);
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile)
        detail::start_step<Product::kFormat>(into[tile], fragments[tile], stage, step, !Panel::kIsSplit || step > 0);
      if constexpr (detail::kHasWgmma) close_products();
      gathered.gather(step);
      if constexpr (detail::kHasWgmma) wait_for_products<1>();
      if (step > 0) continue;
      if constexpr (detail::kHasWgmma) __syncthreads();  // Every warp has left the last panel.
      fetch(turn + Ring::kStages - 1);
    }
    // The tensor cores truncate their sums, which a split format cannot afford for long.
    if constexpr (Panel::kIsSplit) {
      if constexpr (detail::kHasWgmma) wait_for_products(own[0], own[kTiles - 1]);
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) sums[tile] = map(Sum{}, sums[tile], own[tile]);
    }
  }
  if constexpr (detail::kHasWgmma) wait_for_products(sums[0], sums[kTiles - 1]);

  __syncthreads();  // The ring becomes the staging.
  shared.staging[threadIdx.x / 32].finish(sums, product, part, row, col);
}

}  // namespace hone::tile

#endif
