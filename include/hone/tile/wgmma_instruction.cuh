// One wgmma instruction. PTX wants each accumulator register named, so this file is macros; wgmma.cuh is the way in.
#ifndef HONE_TILE_WGMMA_INSTRUCTION_CUH
#define HONE_TILE_WGMMA_INSTRUCTION_CUH

#include <hone/mma.cuh>

namespace hone::tile::detail {

// No tokens are pasted, as hone would then build a kernel anew for each value of each `define`.
// clang-format off
#define HONE_TILE_SUMS_16() "%6, %7, %8, %9, %10, %11, %12, %13"
#define HONE_TILE_SUMS_32() HONE_TILE_SUMS_16() ", %14, %15, %16, %17, %18, %19, %20, %21"
#define HONE_TILE_SUMS_64() HONE_TILE_SUMS_32() \
  ", %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37"
#define HONE_TILE_SUMS_128() HONE_TILE_SUMS_64() \
  ", %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, " \
  "%54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69"
#define HONE_TILE_SUMS_192() HONE_TILE_SUMS_128() \
  ", %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, " \
  "%86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101"
#define HONE_TILE_SUMS_256() HONE_TILE_SUMS_192() \
  ", %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, " \
  "%118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130, %131, %132, %133"

#define HONE_TILE_FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define HONE_TILE_SIXTEEN(i) HONE_TILE_FOUR(i), HONE_TILE_FOUR(i + 4), HONE_TILE_FOUR(i + 8), HONE_TILE_FOUR(i + 12)
#define HONE_TILE_BIND_16() HONE_TILE_FOUR(0), HONE_TILE_FOUR(4)
#define HONE_TILE_BIND_32() HONE_TILE_SIXTEEN(0)
#define HONE_TILE_BIND_64() HONE_TILE_BIND_32(), HONE_TILE_SIXTEEN(16)
#define HONE_TILE_BIND_128() HONE_TILE_BIND_64(), HONE_TILE_SIXTEEN(32), HONE_TILE_SIXTEEN(48)
#define HONE_TILE_BIND_192() HONE_TILE_BIND_128(), HONE_TILE_SIXTEEN(64), HONE_TILE_SIXTEEN(80)
#define HONE_TILE_BIND_256() HONE_TILE_BIND_192(), HONE_TILE_SIXTEEN(96), HONE_TILE_SIXTEEN(112)

// The inputs pose as outputs, so that they come first and have the same numbers at every width. Every descriptor has
// one high word: groups of 8 rows lie 1024 bytes apart, and the swizzle spans 128 bytes.
#define HONE_TILE_WGMMA(width, names, bind, types, a_operand, layouts) \
  asm volatile("{ .reg .pred adds; .reg .b64 a, b; setp.ne.u32 adds, %5, 0; " \
               "mov.b64 a, {%0, 0x40000040}; mov.b64 b, {%4, 0x40000040}; " \
               "wgmma.mma_async.sync.aligned.m64n" #width types " " \
               "{" names() "}, " a_operand ", b, adds, 1, 1" layouts "; }" \
               : "+r"(a.x), "+r"(a.y), "+r"(a.z), "+r"(a.w), "+r"(b), "+r"(adds), bind() \
               : "n"(int{kRowsOfAAreDepths}), "n"(int{kRowsOfBAreDepths}))
#define HONE_TILE_TYPE(width, names, bind, type, types, a_layout, b_layout) \
  if constexpr (kCols == width && kType == MmaType::type && kAInRegisters) \
    HONE_TILE_WGMMA(width, names, bind, types, "{%0, %1, %2, %3}", b_layout); \
  if constexpr (kCols == width && kType == MmaType::type && !kAInRegisters) \
    HONE_TILE_WGMMA(width, names, bind, types, "a", a_layout b_layout)
#define HONE_TILE_WIDTH(width, names, bind, a_layout, b_layout) \
  HONE_TILE_TYPE(width, names, bind, bf16, "k16.f32.bf16.bf16", a_layout, b_layout); \
  HONE_TILE_TYPE(width, names, bind, f16, "k16.f32.f16.f16", a_layout, b_layout); \
  HONE_TILE_TYPE(width, names, bind, tf32, "k8.f32.tf32.tf32", "", ""); \
  HONE_TILE_TYPE(width, names, bind, e4m3, "k32.f32.e4m3.e4m3", "", "")
// clang-format on

/// sums (64 x kCols) = a b over one step of 32 bytes, plus the old sums if `adds`. `b` is the low word of a descriptor.
/// So is `a.x`, unless `a` holds the elements themselves. Only in 16-bit types can rows be depths.
template <MmaType kType, int kCols, bool kAInRegisters, bool kRowsOfBAreDepths, bool kRowsOfAAreDepths = false>
__device__ __forceinline__ void wgmma(float (&sums)[kCols / 2], uint4 a, unsigned b, unsigned adds) {
  static_assert(kCols == 16 || kCols == 32 || (kCols % 64 == 0 && kCols <= 256), "no MMA has this width");
  HONE_TILE_WIDTH(16, HONE_TILE_SUMS_16, HONE_TILE_BIND_16, ", %14", ", %15");
  HONE_TILE_WIDTH(32, HONE_TILE_SUMS_32, HONE_TILE_BIND_32, ", %22", ", %23");
  HONE_TILE_WIDTH(64, HONE_TILE_SUMS_64, HONE_TILE_BIND_64, ", %38", ", %39");
  HONE_TILE_WIDTH(128, HONE_TILE_SUMS_128, HONE_TILE_BIND_128, ", %70", ", %71");
  HONE_TILE_WIDTH(192, HONE_TILE_SUMS_192, HONE_TILE_BIND_192, ", %102", ", %103");
  HONE_TILE_WIDTH(256, HONE_TILE_SUMS_256, HONE_TILE_BIND_256, ", %134", ", %135");
}

}  // namespace hone::tile::detail

#endif
