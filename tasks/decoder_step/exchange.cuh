// Floats that one block publishes and others wait for. Their places start as zeros, and each
// is written once, with its lowest bit set. So a value is its own flag, and no fence is needed.
#pragma once

#include <hone/tile/warps.cuh>

constexpr int kMostRounds = 1 << 24;  // Of waiting. That is seconds, in case the blocks do not all run at once.

/// Keeps the consumers from asking for a whole vector again and again, which would slow the blocks that still work on it.
template <int kConsumers>
class GridBarrier {
 public:
  __device__ __forceinline__ explicit GridBarrier(unsigned* arrivals) : arrivals_(arrivals) {}

  /// Returns once all blocks have called it. What they have published is then there, or very nearly.
  __device__ __forceinline__ void wait() {
    hone::tile::sync_consumers<kConsumers>();
    expected_ += gridDim.x;
    if (threadIdx.x == 0) {
      atomicAdd(arrivals_, 1);
      for (int round = 0; *static_cast<volatile unsigned*>(arrivals_) < expected_; ++round) {
        if (round == kMostRounds) __trap();
      }
    }
    hone::tile::sync_consumers<kConsumers>();
  }

 private:
  unsigned* arrivals_;
  unsigned expected_ = 0;
};

__device__ __forceinline__ void publish(float* to, float value) {
  asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(to), "r"(__float_as_uint(value) | 1) : "memory");
}

/// Waits for the eight values from `place(i)` on, for each i at once. A null place gives zeros.
template <int kCount, class Place>
__device__ __forceinline__ void receive(float (&values)[kCount][8], Place place) {
  uint4 words[kCount][2] = {};
  const auto is_missing = [&](int i, int half) {
    const uint4 own = words[i][half];
    return place(i) != nullptr && (own.x & own.y & own.z & own.w & 1) == 0;
  };
  for (int round = 0;; ++round) {
    bool waits = false;
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) {
      if (!is_missing(i / 2, i % 2)) continue;
      uint4& own = words[i / 2][i % 2];
      asm volatile("ld.relaxed.gpu.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(own.x), "=r"(own.y), "=r"(own.z), "=r"(own.w)
                   : "l"(place(i / 2) + i % 2 * 4)
                   : "memory");
    }
#pragma unroll
    for (int i = 0; i < 2 * kCount; ++i) waits |= is_missing(i / 2, i % 2);
    if (!waits) break;
    if (round == kMostRounds) __trap();
  }
#pragma unroll
  for (int i = 0; i < 8 * kCount; ++i)
    values[i / 8][i % 8] = __uint_as_float((&words[i / 8][i / 4 % 2].x)[i % 4] & ~1u);
}
