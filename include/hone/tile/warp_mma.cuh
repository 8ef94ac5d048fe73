// What Ampere has in place of TMA and wgmma: `cp.async` by all threads, and a warp's `mma.sync`.
#ifndef HONE_TILE_WARP_MMA_CUH
#define HONE_TILE_WARP_MMA_CUH

#include <hone/mma.cuh>
#include <hone/pack.cuh>
#include <hone/tile/formats.cuh>
#include <hone/tile/registers.cuh>

namespace hone::tile {

/// A row-major bf16 matrix in global memory. `cols` must be a multiple of 8.
template <class Element>
struct Matrix {
  static_assert(sizeof(Element) == 2, "a matrix holds bf16");

  Element* start;
  int rows, cols;

  __device__ __forceinline__ bool has(int row, int col) const { return row < rows && col < cols; }
  __device__ __forceinline__ Element* at(int row, int col) const { return start + (long long)row * cols + col; }
};

/// A block of kThreads starts to copy the tile whose corner is at (row, col), with zeros beyond the matrix. Go on as
/// after `start_copy` of pack.cuh.
template <int kThreads, int kRows, int kCols, class Element>
__device__ __forceinline__ void start_copy(Shared<kRows, kCols>& to, Matrix<Element> from, int row, int col) {
  constexpr int kPieces = kCols / 8, kRowsAtOnce = kThreads / kPieces;
  static_assert(kThreads % kPieces == 0 && kRows % kRowsAtOnce == 0,
                "the threads must divide the tile's 16-byte pieces");
  const int c = threadIdx.x % kPieces * 8;
#pragma unroll
  for (int i = 0; i < kRows; i += kRowsAtOnce) {
    const int r = i + threadIdx.x / kPieces;
    const bool inside = from.has(row + r, col + c);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to.address(r, c)),
                 "l"(inside ? from.at(row + r, col + c) : from.start), "r"(inside ? 16 : 0)
                 : "memory");
  }
}

/// Writes what lies inside the matrix.
template <class Element, int kRows, int kCols>
__device__ __forceinline__ void store(Matrix<Element> to, const Bf16s<kRows, kCols>& from, int row, int col) {
#pragma unroll
  for (int i = 0; i < from.kCount; i += 2) {
    const int r = row + from.row(i), c = col + from.col(i);
    if (to.has(r, c)) *reinterpret_cast<unsigned*>(to.at(r, c)) = from.words[i / 2];
  }
}

/// Reads it likewise, with zeros beyond the matrix.
template <int kRows, int kCols, class Element>
__device__ __forceinline__ void load(Bf16s<kRows, kCols>& to, Matrix<Element> from, int row, int col) {
#pragma unroll
  for (int i = 0; i < to.kCount; i += 2) {
    const int r = row + to.row(i), c = col + to.col(i);
    to.words[i / 2] = from.has(r, c) ? *reinterpret_cast<const unsigned*>(from.at(r, c)) : 0;
  }
}

/// An MMA by one warp, which adds a b to the accumulator `sums`.
template <int kDepth, int kOtherDepth>
__device__ __forceinline__ void add_product(Floats<16, 16>& sums, const Bf16s<16, kDepth>& a,
                                            Transposed<Bf16s<16, kOtherDepth>> b) {
  static_assert(kDepth == kOtherDepth, "a must have as many columns as b has rows");
  auto& halves = reinterpret_cast<float(&)[2][4]>(sums.values);
#pragma unroll
  for (int i = 0; i < kDepth / 4; i += 4) {
    const uint4 from_a = {a.words[i], a.words[i + 1], a.words[i + 2], a.words[i + 3]};
    mma_bf16(halves[0], from_a, {b.tile.words[i], b.tile.words[i + 2]});
    mma_bf16(halves[1], from_a, {b.tile.words[i + 1], b.tile.words[i + 3]});
  }
}

/// sums = a b', or sums += a b', where each is a panel in any format.
template <Format kFormat, int kCols>
__device__ __forceinline__ void add_panel_of_warp(Floats<16, kCols>& sums, const Bf16s<16, kPanelCols>& a,
                                                  const Shared<kCols, kPanelCols>& b, bool adds) {
  using Panel = Panel<kFormat>;
  if (!adds) sums = {};
  auto& eighths = reinterpret_cast<float(&)[kCols / 8][4]>(sums.values);
#pragma unroll
  for (int col = 0; col < kCols; col += 16) {
    Bf16s<16, kPanelCols> from_b;
    load(from_b, b, col, 0);
#pragma unroll
    for (int i = 0; i < 2 * Panel::kMmas; ++i) {
      const unsigned *left = a.words + 4 * Panel::left_step(i / 2),
                     *right = from_b.words + 4 * Panel::right_step(i / 2);
      mma<Panel::kType>(eighths[col / 8 + i % 2], {left[0], left[1], left[2], left[3]},
                        {right[i % 2], right[i % 2 + 2]});
    }
  }
}

}  // namespace hone::tile

#endif
