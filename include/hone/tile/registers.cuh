// Tiles in registers, spread over threads as the tensor cores leave them. A tile of 16 rows belongs to a warp, and one
// of 64 to a warpgroup, 16 rows to each of its warps. Every thread of the owner must make each call.
#ifndef HONE_TILE_REGISTERS_CUH
#define HONE_TILE_REGISTERS_CUH

#include <hone/tile/shared.cuh>

namespace hone::tile {

__device__ __forceinline__ int lane() { return threadIdx.x % 32; }

/// Where a thread's values lie. In each group of 8 columns it has two neighbours in one row, then the two 8 rows below.
template <int kRowCount, int kColCount>
struct Spread {
  static constexpr int kRows = kRowCount, kCols = kColCount, kCount = kCols / 2;
  static_assert(kRows == 16 || kRows == 64, "a register tile has 16 rows (a warp's) or 64 (a warpgroup's)");
  static_assert(kCols > 0 && kCols % 16 == 0, "a register tile's columns must be a multiple of 16");

  __device__ __forceinline__ static int first_row_of_warp() { return threadIdx.x / 32 * 16 % kRows; }

  /// Which of the thread's two rows holds its value `i`.
  __device__ static constexpr int half(int i) { return i / 2 % 2; }
  __device__ __forceinline__ static int row(int i) { return first_row_of_warp() + lane() / 4 + 8 * half(i); }
  __device__ __forceinline__ static int col(int i) { return i / 4 * 8 + lane() % 4 * 2 + i % 2; }
};

/// An accumulator. `Floats<64, 128> sums = {}` starts from zero.
template <int kRows, int kCols>
struct Floats : Spread<kRows, kCols> {
  float values[kCols / 2];

  /// Calls `visit(value, row, col)`, which may change the value.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < this->kCount; ++i) visit(values[i], this->row(i), this->col(i));
  }

  /// A copy of the columns from kFirst on.
  template <int kFirst, int kWidth>
  __device__ __forceinline__ Floats<kRows, kWidth> cols() const {
    static_assert(kFirst >= 0 && kFirst % 8 == 0, "the first column must be a multiple of 8");
    static_assert(kFirst + kWidth <= kCols, "these columns lie outside the tile");
    Floats<kRows, kWidth> part;
#pragma unroll
    for (int i = 0; i < part.kCount; ++i) part.values[i] = values[kFirst / 2 + i];
    return part;
  }
};

/// An MMA's operand, or a result to store. A word holds two neighbours, the first in its low half.
template <int kRows, int kCols>
struct Bf16s : Spread<kRows, kCols> {
  unsigned words[kCols / 4];
};

/// The tile of `function(a, others...)`, element by element.
template <class Function, int kRows, int kCols, class... Others>
__device__ __forceinline__ Floats<kRows, kCols> map(Function function, const Floats<kRows, kCols>& a,
                                                    const Others&... others) {
  static_assert(((Others::kRows == kRows && Others::kCols == kCols) && ...), "the tiles of a map must have one shape");
  Floats<kRows, kCols> result;
#pragma unroll
  for (int i = 0; i < a.kCount; ++i) result.values[i] = function(a.values[i], others.values[i]...);
  return result;
}

/// Rounds to nearest even.
template <int kRows, int kCols>
__device__ __forceinline__ Bf16s<kRows, kCols> to_bf16(const Floats<kRows, kCols>& tile) {
  Bf16s<kRows, kCols> rounded;
#pragma unroll
  for (int i = 0; i < tile.kCount; i += 2)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(rounded.words[i / 2]) : "f"(tile.values[i + 1]), "f"(tile.values[i]));
  return rounded;
}

template <int kRows, int kCols>
__device__ __forceinline__ Floats<kRows, kCols> to_floats(const Bf16s<kRows, kCols>& tile) {
  Floats<kRows, kCols> wide;
#pragma unroll
  for (int i = 0; i < tile.kCount; ++i)
    wide.values[i] = __uint_as_float(i % 2 == 0 ? tile.words[i / 2] << 16 : tile.words[i / 2] & 0xffff0000);
  return wide;
}

/// Reads the part of `from` whose corner is at (row, col), both multiples of 8.
template <int kRows, int kCols, int kFromRows, int kFromCols>
__device__ __forceinline__ void load(Bf16s<kRows, kCols>& to, const Shared<kFromRows, kFromCols>& from, int row = 0,
                                     int col = 0) {
  static_assert(kRows <= kFromRows && kCols <= kFromCols, "the register tile is larger than the shared one");
#pragma unroll
  for (int i = 0; i < kCols / 4; i += 4) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to.words[i]), "=r"(to.words[i + 1]), "=r"(to.words[i + 2]), "=r"(to.words[i + 3])
                 : "r"(from.address(row + to.first_row_of_warp() + lane() % 16, col + 4 * i + lane() / 16 * 8))
                 : "memory");
  }
}

/// Writes the part of `to` whose corner is at (row, col), both multiples of 8. It needs sm_90.
template <int kToRows, int kToCols, int kRows, int kCols>
__device__ __forceinline__ void store(Shared<kToRows, kToCols>& to, const Bf16s<kRows, kCols>& from, int row = 0,
                                      int col = 0) {
  static_assert(kRows <= kToRows && kCols <= kToCols, "the register tile is larger than the shared one");
#pragma unroll
  for (int i = 0; i < kCols / 4; i += 4) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};" ::"r"(from.words[i]),
                 "r"(from.words[i + 1]), "r"(from.words[i + 2]), "r"(from.words[i + 3]),
                 "r"(to.address(row + from.first_row_of_warp() + lane() % 16, col + 4 * i + lane() / 16 * 8))
                 : "memory");
  }
}

}  // namespace hone::tile

#endif
