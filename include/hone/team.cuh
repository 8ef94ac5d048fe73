// Teams of threads that share a row, and the row that they pass over. Generated kernels are written on these.
//
// A team knows which `row()` it has, its `size()`, and each thread's `rank()` in it. All its threads must call `reduce`,
// and each gets the result. `scan` combines the threads' values in the order of their ranks.
#ifndef HONE_TEAM_CUH
#define HONE_TEAM_CUH

#include <hone/math.hpp>
#include <hone/reduce.cuh>
#include <hone/shared_row.cuh>

namespace hone {

/// In a grid of one or two dimensions.
__device__ __forceinline__ long block_index() { return long{blockIdx.y} * gridDim.x + blockIdx.x; }
__device__ __forceinline__ long thread_index() { return block_index() * blockDim.x + threadIdx.x; }

/// So many neighbouring lanes of a warp.
template <int kCount>
struct Lanes {
  __device__ long row() const { return thread_index() / kCount; }
  __device__ int size() const { return kCount; }
  __device__ int rank() const { return threadIdx.x % kCount; }

  template <class Value, class Operation>
  __device__ __forceinline__ Value reduce(Value value, Operation operation) const {
#pragma unroll
    for (int mask = kCount / 2; mask > 0; mask /= 2) value = operation(value, from(value, rank() ^ mask));
    return value;
  }

  template <class Value, class Operation>
  __device__ __forceinline__ Scanned<Value> scan(Value value, Operation operation, Value identity) const {
    if constexpr (kCount == 1) return {identity, value};
#pragma unroll
    for (int distance = 1; distance < kCount; distance *= 2) {
      const Value lower = from(value, rank() - distance);
      if (rank() >= distance) value = operation(lower, value);
    }
    const Value lower = from(value, rank() - 1);
    return {rank() > 0 ? lower : identity, from(value, kCount - 1)};
  }

  /// The value of another rank. The warp's other teams may have ended, or be elsewhere.
  template <class Value>
  __device__ __forceinline__ Value from(Value value, int other) const {
    const unsigned lanes = ~0u >> (32 - kCount) << (threadIdx.x % 32 / kCount * kCount);
    return detail::shuffle_words(value, [=](unsigned word) { return __shfl_sync(lanes, word, other, kCount); });
  }
};

/// A block of whole warps. Its size need not be given.
template <int kThreads = 0>
struct Block {
  __device__ long row() const { return block_index(); }
  __device__ int size() const { return kThreads > 0 ? kThreads : blockDim.x; }
  __device__ int rank() const { return threadIdx.x; }

  template <class Value, class Operation>
  __device__ __forceinline__ Value reduce(Value value, Operation operation) const {
    return block_reduce<kThreads>(value, operation);
  }

  template <class Value, class Operation>
  __device__ __forceinline__ Scanned<Value> scan(Value value, Operation operation, Value identity) const {
    __shared__ Value totals[32];
    const Lanes<32> warp;
    const Scanned<Value> lanes = warp.scan(value, operation, identity);
    __syncthreads();  // An earlier call may still be reading.
    if (warp.rank() == 0) totals[rank() / 32] = lanes.total;
    __syncthreads();
    const Scanned<Value> warps =
        warp.scan(warp.rank() < size() / 32 ? totals[warp.rank()] : identity, operation, identity);
    return {operation(warp.from(warps.before, rank() / 32), lanes.before), warps.total};
  }
};

/// A thread block cluster, whose blocks read each other's shared memory. It needs sm_90, and cannot scan.
template <int kBlocks>
struct Cluster {
  // Between two reductions a barrier stays open, which keeps a block's result until all have read it.
  __device__ Cluster() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
  __device__ ~Cluster() { asm volatile("barrier.cluster.wait;" ::: "memory"); }
  Cluster(const Cluster&) = delete;

  __device__ long row() const { return block_index() / kBlocks; }
  __device__ int size() const { return kBlocks * blockDim.x; }
  __device__ int rank() const { return blockIdx.x % kBlocks * blockDim.x + threadIdx.x; }

  template <class Value, class Operation>
  __device__ __forceinline__ Value reduce(Value value, Operation operation) const {
    __shared__ Value of_block;
    value = block_reduce(value, operation);
    asm volatile("barrier.cluster.wait;" ::: "memory");
    if (threadIdx.x == 0) of_block = value;
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
    const Value* other;
    asm("mapa.u64 %0, %1, %2;" : "=l"(other) : "l"(&of_block), "r"(threadIdx.x % kBlocks));
    value = warp_reduce<kBlocks>(*other, operation);
    asm volatile("barrier.cluster.arrive;" ::: "memory");
    return value;
  }
};

/// The threads with one `threadIdx.x` in a block of kAcross by kDepth. Only a team of one thread can scan.
template <int kAcross, int kDepth>
struct Column {
  __device__ long row() const { return block_index() * kAcross + threadIdx.x; }
  __device__ int size() const { return kDepth; }
  __device__ int rank() const { return kDepth > 1 ? threadIdx.y : 0; }

  template <class Value, class Operation>
  __device__ __forceinline__ Value reduce(Value value, Operation operation) const {
    Value values[] = {value};
    reduce_each(values, operation);
    return values[0];
  }

  /// For a team that has several rows.
  template <class Value, int kWidth, class Operation>
  __device__ __forceinline__ void reduce_each(Value (&values)[kWidth], Operation operation) const {
    if constexpr (kDepth > 1) {
      auto& all = exchange<Value, kWidth>();
      __syncthreads();  // An earlier call may still be reading.
#pragma unroll
      for (int j = 0; j < kWidth; ++j) all[j][rank()][threadIdx.x] = values[j];
      __syncthreads();
      for (int j = rank(); j < kWidth; j += kDepth) {
        Value total = all[j][0][threadIdx.x];
#pragma unroll
        for (int other = 1; other < kDepth; ++other) total = operation(total, all[j][other][threadIdx.x]);
        all[j][0][threadIdx.x] = total;
      }
      __syncthreads();
#pragma unroll
      for (int j = 0; j < kWidth; ++j) values[j] = all[j][0][threadIdx.x];
    }
  }

  template <class Value, class Operation>
  __device__ __forceinline__ Scanned<Value> scan(Value value, Operation, Value identity) const {
    static_assert(kDepth == 1);
    return {identity, value};
  }

 private:
  /// All operations on one type share it.
  template <class Value, int kWidth>
  __device__ __forceinline__ static auto& exchange() {
    __shared__ Value all[kWidth][kDepth][kAcross];
    return all;
  }
};

/// Calls visit(index) for kLength indices from `first` on, or for those that are below `end`.
template <int kLength, class First, class End, class Visit>
__device__ __forceinline__ void for_each_in_strip(First first, End end, Visit visit) {
  if (first + kLength <= end) {
#pragma unroll
    for (int i = 0; i < kLength; ++i) visit(first + i);
  } else {
#pragma unroll 1
    for (; first < end; ++first) visit(first);
  }
}

/// The block calls visit(slow, fast) for each place of a square. Neighbouring threads differ in `fast`.
template <int kSide, int kThreads, class Visit>
__device__ __forceinline__ void for_each_in_tile(Visit visit) {
#pragma unroll
  for (int i = 0; i < kSide; i += kThreads / kSide) visit(i + int(threadIdx.x / kSide), int(threadIdx.x % kSide));
}

}  // namespace hone

#endif
