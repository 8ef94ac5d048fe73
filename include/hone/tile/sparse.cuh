// A warpgroup's MMA whose left operand has 2:4 sparsity: of each four neighbours in a row, two are kept. It needs sm_90a.
#ifndef HONE_TILE_SPARSE_CUH
#define HONE_TILE_SPARSE_CUH

#include <hone/tile/wgmma.cuh>

namespace hone::tile {

/// Where the kept values of 64 rows stand. In memory each takes two bits, and a word covers 16 columns of a row.
class Positions {
 public:
  /// The rows from `top` on. Those beyond the matrix repeat its last.
  __device__ __forceinline__ Positions(const unsigned short* words, int rows, int cols, int top) {
    for (int half = 0; half < 2; ++half)
      of_row_[half] = words + size_t(min(top + Spread<64, 16>::row(2 * half), rows - 1)) * (cols / 16) + lane() % 4;
  }

  /// This thread's part of the 64 columns from `col` on.
  __device__ __forceinline__ unsigned at(int col) const { return of_row_[0][col / 16] | of_row_[1][col / 16] << 16; }

 private:
  const unsigned short* of_row_[2];
};

namespace detail {

/// Covers 32 columns, whose positions it takes from one pair of lanes in each four. The operands are numbered as for
/// `wgmma`, which has two more.
template <int kPair>
__device__ __forceinline__ void sparse_wgmma(float (&sums)[128], unsigned a, unsigned positions, unsigned b,
                                             unsigned adds) {
  unsigned unused[2] = {};
  asm volatile(
      "{ .reg .pred adds; .reg .b64 a, b; setp.ne.u32 adds, %5, 0; "
      "mov.b64 a, {%0, 0x40000040}; mov.b64 b, {%4, 0x40000040}; "
      "wgmma.mma_async.sp.sync.aligned.m64n256k32.f32.bf16.bf16 "
      "{" HONE_TILE_SUMS_256() "}, a, b, %1, %134, adds, 1, 1, 0, 0; }"
      : "+r"(a), "+r"(positions), "+r"(unused[0]), "+r"(unused[1]), "+r"(b), "+r"(adds), HONE_TILE_BIND_256()
      : "n"(kPair));
}

}  // namespace detail

/// Like `start_product`, over 64 columns of the sparse operand. Their kept values are half kHalf of the tile `kept`.
/// Until `wait_for_products`, nothing may change the variable that `positions` came from.
template <int kHalf>
__device__ __forceinline__ void start_sparse_product(Floats<64, 256>& sums, Shared<64, 64>& kept, unsigned positions,
                                                     Transposed<Shared<256, 64>> b, bool adds) {
  using detail::descriptor, detail::sparse_wgmma;
  asm volatile("" : "+r"(positions)::"memory");
  detail::open_mma(sums, kept);
  sparse_wgmma<0>(sums.values, descriptor(kept, 0, 32 * kHalf), positions, descriptor(b.tile, 0, 0), adds);
  sparse_wgmma<1>(sums.values, descriptor(kept, 0, 32 * kHalf + 16), positions, descriptor(b.tile, 0, 32), true);
  detail::close_mma();
}

}  // namespace hone::tile

#endif
