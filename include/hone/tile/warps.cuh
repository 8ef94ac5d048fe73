// Who does what in a Hopper kernel: the blocks of a cluster, and the warpgroups of a block. Blocks and clusters are
// one-dimensional.
#ifndef HONE_TILE_WARPS_CUH
#define HONE_TILE_WARPS_CUH

namespace hone::tile {

constexpr int kWarpgroupThreads = 128;

/// The shuffle tells the compiler that the whole warp has one value, which can then live in a uniform register.
__device__ __forceinline__ int warp() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

/// True in one lane, always the same. The whole warp must make the call.
__device__ __forceinline__ bool is_elected() {
  unsigned elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
  return elected != 0;
}

template <int kBlocks>
__device__ __forceinline__ int rank_in_cluster() {
  return blockIdx.x % kBlocks;
}

/// Waits for every thread of a cluster of kBlocks.
template <int kBlocks>
__device__ __forceinline__ void sync_cluster() {
  if constexpr (kBlocks == 1) __syncthreads();
  if constexpr (kBlocks > 1) asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

/// Waits for every thread of the first kConsumers warpgroups. It uses the block's barrier 15.
template <int kConsumers>
__device__ __forceinline__ void sync_consumers() {
  asm volatile("bar.sync 15, %0;" ::"n"(kConsumers * kWarpgroupThreads) : "memory");
}

/// The same, and tells each whether any of them said so.
template <int kConsumers>
__device__ __forceinline__ bool any_consumer(bool says_so) {
  unsigned any = says_so;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, 15, %1, p; selp.u32 %0, 1, 0, p; }"
               : "+r"(any)
               : "n"(kConsumers * kWarpgroupThreads)
               : "memory");
  return any != 0;
}

/// Splits a block of kConsumers + 1 warpgroups. One thread of the last calls `produce()`, and that warpgroup's
/// registers go to the others, whose threads call `consume(their warpgroup's index)`. The kernel needs
/// `__launch_bounds__(its threads, 1)`.
template <int kConsumers, class Produce, class Consume>
__device__ __forceinline__ void split_roles(Produce produce, Consume consume) {
  static_assert(kConsumers == 2 || kConsumers == 3, "a block has two or three consumers");
  // A thread starts with 168 registers or with 128, and the shares must add up to as many.
  constexpr int kProducerRegisters = kConsumers == 2 ? 40 : 32, kConsumerRegisters = kConsumers == 2 ? 232 : 160;
  const int index = warp();
  if (index >= 4 * kConsumers) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kProducerRegisters));
    if (index == 4 * kConsumers && is_elected()) produce();
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kConsumerRegisters));
    consume(index / 4);
  }
}

/// Makes consumers take a stretch of code in rotation, so that one has the tensor cores while the others do the rest.
/// Each must take as many turns. It uses the block's barriers 1 to kConsumers.
template <int kConsumers>
class Turns {
 public:
  __device__ __forceinline__ explicit Turns(int consumer) : consumer_(consumer) {
    if (consumer == kConsumers - 1) pass();
  }

  __device__ __forceinline__ void wait() const {
    asm volatile("bar.sync %0, %1;" ::"r"(1 + consumer_), "n"(2 * kWarpgroupThreads) : "memory");
  }

  __device__ __forceinline__ void pass() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(1 + (consumer_ + 1) % kConsumers), "n"(2 * kWarpgroupThreads) : "memory");
  }

 private:
  int consumer_;
};

}  // namespace hone::tile

#endif
