// A whole GEMM whose left operand is never stored: each thread computes the numbers that the tensor cores want from it,
// straight into registers. That suits a convolution's windows, and a large matrix that meets a thin one. It needs sm_80,
// and uses wgmma where it is built for sm_90a.
#ifndef HONE_TILE_IMPLICIT_GEMM_CUH
#define HONE_TILE_IMPLICIT_GEMM_CUH

#include <hone/tile/epilogue.cuh>
#include <hone/tile/tma.cuh>
#include <hone/tile/warp_mma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {
namespace detail {

template <class Column>
constexpr bool kIsPlain = false;
template <>
inline constexpr bool kIsPlain<PlainColumns> = true;

/// A thread's share of one panel of its warp's kTiles x 16 rows, before rounding.
template <Format kFormat, int kTiles>
class Gathered {
  using Panel = tile::Panel<kFormat>;
  static constexpr int kStepDepth = 8 * Panel::kPerWord, kSteps = Panel::kDepth / kStepDepth;

 public:
  /// `lines` are those of the thread's rows. The loads stay under way until `fragments`.
  template <class Line, class From>
  __device__ __forceinline__ void gather(const Line (&lines)[2 * kTiles], const From& from, int panel) {
    const int first = panel * Panel::kDepth;
    const auto column_at = [&](int at) {
      const int inside = min(first + at, from.depth - 1);
      __builtin_assume(inside >= 0);
      return from.column(inside);
    };
    // Each lane works out a column for the whole warp.
    const decltype(column_at(0)) columns[] = {column_at(lane()), column_at(32 + lane())};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      if (first + step * kStepDepth >= from.depth) break;
      for_each_column(step, [&](int at, auto number_in) {
        const auto column = kIsPlain<decltype(from.column)> ? column_at(at) : shuffle(columns[step * kStepDepth / 32], at);
#pragma unroll
        for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = lines[line](column);
      });
    }
  }

  __device__ __forceinline__ void clear_beyond(int panel, int depth) {
    if (depth / Panel::kDepth > panel) return;
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      for_each_column(step, [&](int at, auto number_in) {
#pragma unroll
        for (int line = 0; line < 2 * kTiles; ++line) number_in(line) = at < depth % Panel::kDepth ? number_in(line) : 0;
      });
    }
  }

  __device__ __forceinline__ Bf16s<16, kPanelCols> fragments(int tile) const {
    Bf16s<16, kPanelCols> rounded;
#pragma unroll
    for (int i = 0; i < 4 * kSteps; ++i) {
      rounded.words[i] = Panel::high_word(numbers_[tile][i]);
      if constexpr (Panel::kIsSplit) rounded.words[8 + i] = Panel::low_word(numbers_[tile][i]);
    }
    return rounded;
  }

 private:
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

  float numbers_[kTiles][4 * kSteps][Panel::kPerWord] = {};
};

/// Starts sums = a b', or sums += a b', for a panel in each warp's registers and one that all share.
template <Format kFormat, int kCols, int kRows>
__device__ __forceinline__ void start_gathered_panel(Floats<16, kCols>& sums, Bf16s<16, kPanelCols>& a,
                                                     const Shared<kRows, kPanelCols>& b, bool adds) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  start_panel<kFormat>(sums, a, b, adds);
#else
  if (!adds) sums = {};
  add_panel<kFormat>(sums, a, b);
#endif
}

template <int kTiles, class Sums>
__device__ __forceinline__ void wait_for_gathered_panels(Sums (&sums)[kTiles]) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  wait_for_products(sums[0], sums[kTiles - 1]);
#endif
}

}  // namespace detail

/// The second of `__launch_bounds__`: so many blocks leave each thread the registers that it needs.
template <Format kFormat, int kThreads, int kTiles, int kCols>
constexpr int kResidentBlocks =
    (65536 / (kTiles * (kCols / (Panel<kFormat>::kIsSplit ? 1 : 2) + 16 + Panel<kFormat>::kDepth / 2 + 8) + 40) + 48) / kThreads;

/// The body of a kernel with 128 or 256 threads, and a block for each tile of kThreads / 2 * kTiles rows and kCols
/// columns, in each part. It needs 384 bytes of shared memory for each column, and at least 160 for each thread. `panels`
/// holds the packed right operand, and room for 256 more rows, which may be read.
template <int kThreads, int kTiles, int kCols, class Product>
__device__ __forceinline__ void multiply_gathered(const void* panels, const Product& product) {
  constexpr Format kFormat = Product::kFormat;
  static_assert(kFormat != Format::split_f16, "gathered rows have no scales; use split_tf32");
  constexpr bool kIsSplit = Panel<kFormat>::kIsSplit;
  constexpr int kStages = 3, kRows = kThreads / 2 * kTiles;
  using Stage = Shared<(kCols < 32 ? 32 : kCols), kPanelCols>;
  union Storage {
    Stage stages[kStages];
    Staging<Product::kFastest, kTiles, kCols> staging[kThreads / 32];
  };
  Storage& shared = shared_storage<Storage>();

  const unsigned down = cdiv(product.left.rows, kRows), across = cdiv(product.right.rows, kCols);
  if (blockIdx.x >= product.part_count() * down * across) return;
  const auto part = product.part(blockIdx.x / across / down);
  const int row = blockIdx.x / across % down * kRows + threadIdx.x / 32 * 16 * kTiles, col = blockIdx.x % across * kCols;
  const int depth = product.left.depth, pitch = 8 * Panel<kFormat>::count(depth);
  const uint4* const pieces = opaque(static_cast<const uint4*>(panels) + threadIdx.x % 8 +
                                     (long(part.layer) * product.right.rows + col + threadIdx.x / 8) * pitch);
  const auto fetch = [&](int panel, int stage) {
    if (panel < part.end) {
      unsigned char* const first = shared.stages[stage].bytes + Stage::offset(threadIdx.x / 8, threadIdx.x % 8 * 8);
#pragma unroll
      for (int i = 0; i < Stage::kRows; i += kThreads / 8) {
        hone::start_copy(reinterpret_cast<Pack<unsigned>*>(first + i * kPanelRowBytes),
                         reinterpret_cast<const unsigned*>(pieces + 8 * panel + long(i) * pitch));
      }
    }
    close_batch();
  };
  for (int stage = 0; stage < kStages - 1; ++stage) fetch(part.begin + stage, stage);

  const auto line = [&](int i) { return product.left.line(part.layer, min(row + 8 * i + lane() / 4, product.left.rows - 1)); };
  detail::Gathered<kFormat, kTiles> gathered;
  Floats<16, kCols> sums[kTiles] = {};
  const auto sum_panels = [&](const auto&... each_line) {
    const decltype(line(0)) lines[] = {each_line...};
    if (part.begin < part.end) gathered.gather(lines, product.left, part.begin);
    for (int panel = part.begin, stage = 0; panel < part.end; ++panel, stage = (stage + 1) % kStages) {
      gathered.clear_beyond(panel, depth);
      Bf16s<16, kPanelCols> fragments[kTiles];
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) fragments[tile] = gathered.fragments(tile);
      wait_for_batches<kStages - 2>();
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
      publish_writes();
#endif
      __syncthreads();  // This stage is full, and every warp has left the last one.
      Floats<16, kCols> own[kTiles];
      const auto multiply = [&] {
#pragma unroll
        for (int tile = 0; tile < kTiles; ++tile)
          detail::start_gathered_panel<kFormat>(kIsSplit ? own[tile] : sums[tile], fragments[tile], shared.stages[stage], !kIsSplit);
      };
      const auto look_ahead = [&] {
        if (panel + 1 < part.end) gathered.gather(lines, product.left, panel + 1);
        fetch(panel + kStages - 1, (stage + kStages - 1) % kStages);
      };
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
      multiply(), look_ahead();
#else
      look_ahead(), multiply();
#endif
      detail::wait_for_gathered_panels(kIsSplit ? own : sums);
      // The tensor cores truncate their sums, which a split format cannot afford for long.
#pragma unroll
      for (int tile = 0; kIsSplit && tile < kTiles; ++tile) sums[tile] = map(Sum{}, sums[tile], own[tile]);
    }
  };
  if constexpr (kTiles == 1) sum_panels(line(0), line(1));
  if constexpr (kTiles == 2) sum_panels(line(0), line(1), line(2), line(3));

  __syncthreads();  // The stages become the staging.
  shared.staging[threadIdx.x / 32].finish(sums, product, part, row, col);
}

}  // namespace hone::tile

#endif
