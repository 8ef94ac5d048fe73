// The forms in which a product's operands reach the tensor cores. In each, 128 bytes of a row are a panel, and an MMA
// takes a quarter of it: a step.
#ifndef HONE_TILE_FORMATS_CUH
#define HONE_TILE_FORMATS_CUH

#include <hone/mma.cuh>
#include <hone/tile/registers.cuh>

namespace hone::tile {

/// A split format has the accuracy of f32. It holds each number as a high part and a low one, of 11 bits each: the high
/// parts in the first half of a panel, and the low ones in the second. Of their four products, three count.
enum class Format { bf16, f16, tf32, split_f16, split_tf32 };

template <Format kFormat>
struct Panel {
  static constexpr bool kIsSplit = kFormat == Format::split_f16 || kFormat == Format::split_tf32;
  static constexpr MmaType kType = kFormat == Format::bf16                                  ? MmaType::bf16
                                   : kFormat == Format::f16 || kFormat == Format::split_f16 ? MmaType::f16
                                                                                            : MmaType::tf32;
  static constexpr int kPerWord = kType == MmaType::tf32 ? 1 : 2;
  /// The numbers of a row that it holds.
  static constexpr int kDepth = (kIsSplit ? 16 : 32) * kPerWord;

  /// The steps of the two operands that each MMA takes. The small products come first, or the large would absorb them.
  static constexpr int kMmas = kIsSplit ? 6 : 4;
  __device__ static constexpr int left_step(int mma) { return !kIsSplit ? mma : mma % 2 + (mma < 2 ? 2 : 0); }
  __device__ static constexpr int right_step(int mma) { return !kIsSplit ? mma : mma % 2 + (mma / 2 == 1 ? 2 : 0); }

  __device__ __forceinline__ static int count(int depth) { return depth / kDepth + (depth % kDepth != 0); }

  /// Rounds kPerWord numbers to nearest.
  __device__ __forceinline__ static unsigned high_word(const float* numbers) {
    unsigned word;
    if constexpr (kType == MmaType::bf16) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(numbers[1]), "f"(numbers[0]));
    } else if constexpr (kType == MmaType::f16) {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(numbers[1]), "f"(numbers[0]));
    } else {
#if __CUDA_ARCH__ >= 900
      asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(word) : "f"(numbers[0]));
#else
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(word) : "f"(numbers[0]));
#endif
    }
    return word;
  }

  /// The same for what `high_word` leaves of them. It is not finite where that is not.
  __device__ __forceinline__ static unsigned low_word(const float* numbers) {
    const unsigned word = high_word(numbers);
    float rests[2] = {__uint_as_float(word & 0xffffe000), 0};
    if constexpr (kType == MmaType::f16) {
      asm("{ .reg .f16 first, second; mov.b32 {first, second}, %2; cvt.f32.f16 %0, first; cvt.f32.f16 %1, second; }"
          : "=f"(rests[0]), "=f"(rests[1])
          : "r"(word));
    }
#pragma unroll
    for (int i = 0; i < kPerWord; ++i) rests[i] = numbers[i] - rests[i];
    return high_word(rests);
  }
};

/// To bf16 or f16.
template <Format kFormat, int kRows, int kCols>
__device__ __forceinline__ Bf16s<kRows, kCols> rounded(const Floats<kRows, kCols>& tile) {
  Bf16s<kRows, kCols> words;
#pragma unroll
  for (int i = 0; i < tile.kCount; i += 2) words.words[i / 2] = Panel<kFormat>::high_word(tile.values + i);
  return words;
}

/// f16 has little range, so `split_f16` scales each row by a power of two that brings its largest number just below 2^15.
struct alignas(8) RowRange {
  /// A scaled number below this loses digits, though no more than 2^-25.
  static constexpr float kLeastExact = 0x1p-3f;

  /// The bits of the largest magnitude.
  unsigned largest;
  /// How many numbers lose digits.
  unsigned inexact;

  __device__ __forceinline__ int exponent() const { return max(int(largest >> 23), 15) - 141; }
  __device__ __forceinline__ float scale() const { return power_of_two(-exponent()); }
  __device__ __forceinline__ bool has_nan() const { return largest > 0x7f800000; }

  /// For the sum of the products of this scaled row and another: whether lost digits may show, or an infinity was split.
  /// Each inexact number moves it by 2^-10 at most, in either direction.
  __device__ __forceinline__ bool spoils(float sum, RowRange other) const {
    return !(sum * sum >= float(inexact + other.inexact) * 0x1p22f) && !has_nan() && !other.has_nan();
  }

  __device__ __forceinline__ float unscaled(float sum, RowRange other) const {
    const int both = exponent() + other.exponent();
    return sum * power_of_two(both >> 1) * power_of_two(both - (both >> 1));
  }

  __device__ __forceinline__ static float power_of_two(int exponent) { return __int_as_float(exponent + 127 << 23); }
};

}  // namespace hone::tile

#endif
