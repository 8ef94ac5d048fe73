// Reductions over a warp or a block. A value is a number or a plain struct, the operation is any that is associative
// and commutative, and every thread gets the result. The order is fixed, so equal inputs give equal bits.
#ifndef HONE_REDUCE_CUH
#define HONE_REDUCE_CUH

namespace hone {

struct Sum {
  template <class Value>
  __device__ __forceinline__ Value operator()(Value a, Value b) const {
    return a + b;
  }
};

struct Max {
  template <class Value>
  __device__ __forceinline__ Value operator()(Value a, Value b) const {
    return ::max(a, b);
  }
};

struct Min {
  template <class Value>
  __device__ __forceinline__ Value operator()(Value a, Value b) const {
    return ::min(a, b);
  }
};

namespace detail {

template <class Value, class Shuffle>
__device__ __forceinline__ Value shuffle_words(Value value, Shuffle shuffle) {
  unsigned words[(sizeof(Value) + 3) / 4] = {};
  memcpy(words, &value, sizeof(Value));
#pragma unroll
  for (unsigned& word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(Value));
  return value;
}

}  // namespace detail

/// The value that `lane` holds. Here and below, the whole warp must make the call.
template <class Value>
__device__ __forceinline__ Value shuffle(Value value, int lane) {
  return detail::shuffle_words(value, [=](unsigned word) { return __shfl_sync(~0u, word, lane); });
}

/// The value of the lane whose number differs from the caller's in the bits of `mask`.
template <class Value>
__device__ __forceinline__ Value shuffle_xor(Value value, int mask) {
  return detail::shuffle_words(value, [=](unsigned word) { return __shfl_xor_sync(~0u, word, mask); });
}

/// Reduces each group of kWidth neighbouring lanes.
template <int kWidth = 32, class Value, class Operation = Sum>
__device__ __forceinline__ Value warp_reduce(Value value, Operation operation = {}) {
  static_assert(kWidth > 0 && 32 % kWidth == 0, "the width must be a power of two, up to 32");
#pragma unroll
  for (int mask = kWidth / 2; mask > 0; mask /= 2) value = operation(value, shuffle_xor(value, mask));
  return value;
}

/// Reduces a one-dimensional block of whole warps, all of whose threads must make the call. Giving its size as kBlock
/// saves a few instructions. Calls may follow each other with no barrier between them.
template <int kBlock = 0, class Value, class Operation = Sum>
__device__ __forceinline__ Value block_reduce(Value value, Operation operation = {}) {
  static_assert(kBlock % 32 == 0, "the block must be whole warps");
  value = warp_reduce(value, operation);
  if constexpr (kBlock != 32) {
    __shared__ Value of_warp[kBlock > 0 ? kBlock / 32 : 32];
    const int warps = (kBlock > 0 ? kBlock : blockDim.x) / 32, lane = threadIdx.x % 32;
    __syncthreads();  // An earlier call may still be reading.
    if (lane == 0) of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    if constexpr (kBlock > 0 && kBlock <= 256) {
      value = of_warp[0];
#pragma unroll
      for (int warp = 1; warp < warps; ++warp) value = operation(value, of_warp[warp]);
    } else {
      value = of_warp[lane < warps ? lane : 0];
      for (int mask = 1; mask < warps; mask *= 2) {
        const Value other = shuffle_xor(value, mask);
        if ((lane ^ mask) < warps) value = operation(value, other);
      }
      value = shuffle(value, 0);
    }
  }
  return value;
}

/// The sum of the values of all earlier lanes.
__device__ __forceinline__ int warp_prefix_sum(int value) {
  const int lane = threadIdx.x % 32;
  int through = value;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(~0u, through, distance);
    if (lane >= distance) through += earlier;
  }
  return through - value;
}

/// The same over all earlier threads, under the rules of `block_reduce`.
__device__ __forceinline__ int block_prefix_sum(int value) {
  __shared__ int of_warp[32];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32, in_warp = warp_prefix_sum(value);
  __syncthreads();  // An earlier call may still be reading.
  if (lane == 31) of_warp[warp] = in_warp + value;
  __syncthreads();
  return warp_reduce(lane < warp ? of_warp[lane] : 0) + in_warp;
}

}  // namespace hone

#endif
