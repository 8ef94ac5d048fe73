// A warpgroup's matrix multiply-accumulates (MMAs) on Hopper's tensor cores.
// They run while the threads go on. It needs sm_90a.
#ifndef HONE_TILE_WGMMA_CUH
#define HONE_TILE_WGMMA_CUH

#include <hone/tile/formats.cuh>
#include <hone/tile/registers.cuh>
#include <hone/tile/wgmma_instruction.cuh>

namespace hone::tile {
namespace detail {

/// One instruction covers this much of k, the dimension that an MMA sums over.
constexpr int kDepthStep = 16;

/// The low word of a descriptor: where the operand starts and how far apart its panels are, in units of 16 bytes.
template <int kRows, int kCols>
__device__ __forceinline__ unsigned descriptor(const Shared<kRows, kCols>& tile, int row, int col) {
  const unsigned corner = (tile.address() & 0x3ffff) / 16 | tile.kPanelBytes / 16 << 16;
  return corner + tile.offset(row, col) / 16;
}

template <int kRows, int kCols>
__device__ __forceinline__ uint4 left_at(const Shared<kRows, kCols>& a, int depth) {
  return {descriptor(a, 0, depth), 0, 0, 0};
}
template <int kRows, int kCols>
__device__ __forceinline__ uint4 left_at(Transposed<Shared<kRows, kCols>> a, int depth) {
  return {descriptor(a.tile, depth, 0), 0, 0, 0};
}
template <int kRows, int kCols>
__device__ __forceinline__ uint4 left_at(const Bf16s<kRows, kCols>& a, int depth) {
  return {a.words[depth / 4], a.words[depth / 4 + 1], a.words[depth / 4 + 2], a.words[depth / 4 + 3]};
}

template <int kRows, int kCols>
__device__ __forceinline__ unsigned right_at(const Shared<kRows, kCols>& b, int depth) {
  return descriptor(b, depth, 0);
}
template <int kRows, int kCols>
__device__ __forceinline__ unsigned right_at(Transposed<Shared<kRows, kCols>> b, int depth) {
  return descriptor(b.tile, 0, depth);
}

template <class Type>
struct Referred {
  using Tile = Type;
};
template <class Type>
struct Referred<Type&> : Referred<Type> {};

template <class Tile>
constexpr bool kIsShared = false;
template <int kRows, int kCols>
constexpr bool kIsShared<Shared<kRows, kCols>> = true;
template <class Tile>
constexpr bool kIsBf16s = false;
template <int kRows, int kCols>
constexpr bool kIsBf16s<Bf16s<kRows, kCols>> = true;
template <class Tile>
constexpr bool kIsTransposedShared = false;
template <class Tile>
constexpr bool kIsTransposedShared<Transposed<Tile>> = kIsShared<Tile>;

/// Keeps the compiler from moving a use of the registers across this point.
template <int kRows, int kCols>
__device__ __forceinline__ void pin(Floats<kRows, kCols>& tile) {
#pragma unroll
  for (int i = 0; i < kCols / 2; ++i) asm volatile("" : "+f"(tile.values[i])::"memory");
}
template <int kRows, int kCols>
__device__ __forceinline__ void pin(Bf16s<kRows, kCols>& tile) {
#pragma unroll
  for (int i = 0; i < kCols / 4; ++i) asm volatile("" : "+r"(tile.words[i])::"memory");
}

/// These two enclose the instructions that `wait_for_products` counts as one MMA.
template <class Sums, class Left>
__device__ __forceinline__ void open_mma(Sums& sums, Left& a) {
  pin(sums);
  if constexpr (kIsBf16s<Left>) pin(a);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}
__device__ __forceinline__ void close_mma() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

}  // namespace detail

/// Starts an MMA: sums = a b, or sums += a b. Each is a shared tile, transposed or not, and `a` may be in registers.
/// Until `wait_for_products`, only further MMAs may touch the accumulator, and nothing may change `a` or `b`.
/// In e4m3 the tiles are `SharedBytes`, and only `b` is transposed.
template <MmaType kType = MmaType::bf16, int kRows, int kCols, class Given, class Right>
__device__ __forceinline__ void start_product(Floats<kRows, kCols>& sums, Given&& a, const Right& b,
                                              bool adds = false) {
  using Left = typename detail::Referred<Given>::Tile;
  static_assert(detail::kIsShared<Left> || detail::kIsTransposedShared<Left> || detail::kIsBf16s<Left>,
                "a must be a Shared or a Bf16s tile, and not const");
  static_assert(detail::kIsShared<Right> || detail::kIsTransposedShared<Right>,
                "b must be a Shared tile, or one transposed");
  static_assert(kType != MmaType::tf32, "tiles hold bf16, f16 or e4m3; tf32 goes by panels");
  static_assert(kType != MmaType::e4m3 || !(detail::kIsTransposedShared<Left> || detail::kIsShared<Right>),
                "in fp8, the rows of both tiles must run along k");
  static_assert(kRows == 64 && Left::kRows == 64, "a warpgroup's product has 64 rows; take a band<64> of the tile");
  static_assert(Left::kCols == Right::kRows, "a must have as many columns as b has rows; is transposed(b) meant?");
  static_assert(Right::kCols == kCols, "the sums must have as many columns as b");
  detail::open_mma(sums, a);
#pragma unroll
  for (int depth = 0; depth < Left::kCols; depth += detail::kDepthStep) {
    detail::wgmma<kType, kCols, detail::kIsBf16s<Left>, detail::kIsShared<Right>, detail::kIsTransposedShared<Left>>(
        sums.values, detail::left_at(a, depth), detail::right_at(b, depth), adds || depth > 0);
  }
  detail::close_mma();
}

/// The same for a b', where each is a panel in any format. `sums` may be each warp's 16 rows, and then so is `a`.
template <Format kFormat, int kRows, int kCols, class Left>
__device__ __forceinline__ void start_panel(Floats<kRows, kCols>& sums, Left& a, const Shared<kCols, kPanelCols>& b,
                                            bool adds) {
  using Panel = Panel<kFormat>;
  detail::open_mma(sums, a);
#pragma unroll
  for (int i = 0; i < Panel::kMmas; ++i) {
    detail::wgmma<Panel::kType, kCols, detail::kIsBf16s<Left>, false>(
        sums.values, detail::left_at(a, detail::kDepthStep * Panel::left_step(i)),
        detail::descriptor(b, 0, detail::kDepthStep * Panel::right_step(i)), adds || i > 0);
  }
  detail::close_mma();
}

/// Waits for all of this warpgroup's MMAs but the newest kPending. Name the accumulators that are then to be read.
template <int kPending = 0, class... Sums>
__device__ __forceinline__ void wait_for_products(Sums&... sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
  (detail::pin(sums), ...);
}

/// A GEMM's main loop over one or more stages of a pipeline, which it gives back. `start(stage, adds)` starts one MMA.
template <class Sums, class Consumer, class Start>
__device__ __forceinline__ void sum_stages(Sums& sums, Consumer& inputs, int steps, Start start) {
  for (int step = 0; step < steps; ++step) {
    start(inputs.acquire(), step > 0);
    wait_for_products<1>();
    if (step > 0) inputs.release();
  }
  wait_for_products(sums);
  inputs.release();
}

}  // namespace hone::tile

#endif
