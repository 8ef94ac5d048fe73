// Exponentials, and sums of them that cannot overflow: what softmax, cross-entropy and attention share.
#ifndef HONE_EXP_CUH
#define HONE_EXP_CUH

#include <hone/pack.cuh>
#include <hone/reduce.cuh>

namespace hone {

/// Where a maximum starts. It is finite, so that subtracting it from minus infinity gives no NaN, and no finite value is
/// below it, so that a row which is wholly masked with the lowest float still sums to its length.
constexpr float kLowest = -0x1.fffffep127f;

/// One instruction. Subnormal results are 0.
__device__ __forceinline__ float fast_exp2(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x));
  return result;
}

/// __expf, less the three instructions that it spends on subnormal results.
__device__ __forceinline__ float fast_exp(float x) { return fast_exp2(x * 1.44269504f); }

template <class Element>
__device__ __forceinline__ float max_of(Pack<Element> pack) {
#if __CUDA_ARCH__ >= 800
  if constexpr (detail::kIsBf16<Element>) {
#pragma unroll
    for (int i = 1; i < 4; ++i) asm("max.bf16x2 %0, %0, %1;" : "+r"(pack.bits.x) : "r"(pack.word(i)));
    return fmaxf(pack[0], pack[1]);
  }
#endif
  float largest = pack[0];
#pragma unroll
  for (int i = 1; i < pack.kSize; ++i) largest = fmaxf(largest, pack[i]);
  return largest;
}

/// Stands for some numbers x: `max` is the largest, and `sum` adds up exp(x - max). It starts as `no_exps()`.
struct ExpSum {
  float max, sum;

  /// What the sum would be against a larger maximum.
  __device__ __forceinline__ float sum_against(float larger) const { return sum * fast_exp(max - larger); }

  __device__ __forceinline__ void add(float x) {
    const float larger = fmaxf(max, x);
    *this = {larger, sum_against(larger) + fast_exp(x - larger)};
  }

  template <class Element, int kCount>
  __device__ __forceinline__ void add(const Pack<Element> (&packs)[kCount]) {
    float larger = max, added = 0;
#pragma unroll
    for (Pack<Element> pack : packs) larger = fmaxf(larger, max_of(pack));
#pragma unroll
    for (Pack<Element> pack : packs) {
#pragma unroll
      for (int i = 0; i < pack.kSize; ++i) added += fast_exp(pack[i] - larger);
    }
    *this = {larger, sum_against(larger) + added};
  }
};

__device__ __forceinline__ ExpSum no_exps() { return {kLowest, 0}; }

/// Like warp_reduce, with one exponential in place of ten.
__device__ __forceinline__ ExpSum warp_merge(ExpSum part) {
  const float max = warp_reduce(part.max, Max{});
  return {max, warp_reduce(part.sum_against(max))};
}

/// Merges a one-dimensional block of whole warps. Two calls need a barrier between them.
__device__ __forceinline__ ExpSum block_merge(ExpSum part) {
  __shared__ ExpSum of_warp[32];
  const unsigned lane = threadIdx.x % 32;
  part = warp_merge(part);
  if (lane == 0) of_warp[threadIdx.x / 32] = part;
  __syncthreads();
  return warp_merge(lane < blockDim.x / 32 ? of_warp[lane] : no_exps());
}

}  // namespace hone

#endif
