// The tensor cores' product of tiles that a warp holds in registers. It needs sm_80.
#ifndef HONE_MMA_CUH
#define HONE_MMA_CUH

namespace hone {

enum class MmaType { bf16, f16, tf32, e4m3 };

/// Adds to c, 16 x 8, the product of a, 16 x 16, and b, 16 x 8. The whole warp must make the call. A word is two values,
/// the first in its low half. With q = lane / 4 and p = 2 * (lane % 4), a lane holds:
///
///   a: [q][p, p + 1]   [q + 8][p, p + 1]   [q][p + 8, p + 9]   [q + 8][p + 8, p + 9]
///   b: [p, p + 1][q]   [p + 8, p + 9][q]
///   c: [q][p]          [q][p + 1]          [q + 8][p]          [q + 8][p + 1]
///
/// In tf32 a word is one value, so the depth is 8.
template <MmaType kType>
__device__ __forceinline__ void mma(float (&c)[4], uint4 a, uint2 b) {
  static_assert(kType != MmaType::e4m3, "only a warpgroup multiplies fp8");
#define HONE_MMA(shape, types)                                                        \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." types                        \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
  if constexpr (kType == MmaType::bf16) HONE_MMA("m16n8k16", "bf16.bf16");
  if constexpr (kType == MmaType::f16) HONE_MMA("m16n8k16", "f16.f16");
  if constexpr (kType == MmaType::tf32) HONE_MMA("m16n8k8", "tf32.tf32");
#undef HONE_MMA
}

__device__ __forceinline__ void mma_bf16(float (&c)[4], uint4 a, uint2 b) { mma<MmaType::bf16>(c, a, b); }

/// A word of the first values of two words, or of their second values.
__device__ __forceinline__ unsigned firsts(unsigned a, unsigned b) { return __byte_perm(a, b, 0x5410); }
__device__ __forceinline__ unsigned seconds(unsigned a, unsigned b) { return __byte_perm(a, b, 0x7632); }

}  // namespace hone

#endif
