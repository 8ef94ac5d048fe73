// An mbarrier: it counts arrivals, and the bytes of copies. With HONE_TILE_TIMEOUT_MS defined, a longer wait traps, so
// that a kernel under development crashes in place of hanging.
#ifndef HONE_TILE_BARRIER_CUH
#define HONE_TILE_BARRIER_CUH

#include <hone/tile/shared.cuh>

namespace hone::tile {

/// Lives in shared memory. A phase ends when all have arrived and all expected bytes have landed, and the next begins.
class Barrier {
 public:
  /// For one thread. Others, in this block or its cluster, may use the barrier once they have synchronised with it.
  __device__ __forceinline__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  __device__ __forceinline__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  /// Arrives at the same barrier in the cluster's block of this rank.
  __device__ __forceinline__ void arrive_in_block(int rank) {
    asm volatile(
        "{ .reg .b32 there; mapa.shared::cluster.u32 there, %0, %1; "
        "mbarrier.arrive.shared::cluster.b64 _, [there]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  __device__ __forceinline__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes) : "memory");
  }

  /// Waits for the end of the even phase (0) or the odd one (1). On a new barrier, the odd one counts as ended.
  __device__ __forceinline__ void wait(int parity) const {
#ifdef HONE_TILE_TIMEOUT_MS
    if (has_ended(parity)) return;
    const unsigned long long deadline = nanoseconds() + HONE_TILE_TIMEOUT_MS * 1'000'000ULL;
    while (!has_ended(parity)) {
      // This traps too, while `trap` would deny a consumer the registers that `split_roles` gives it.
      if (nanoseconds() > deadline) asm volatile("brkpt;");
    }
#else
    while (!has_ended(parity)) continue;
#endif
  }

  __device__ __forceinline__ unsigned address() const { return shared_address(&state_); }

 private:
  /// The hardware holds the thread for a while before it says no.
  __device__ __forceinline__ bool has_ended(int parity) const {
    unsigned ended;
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(ended)
                 : "r"(address()), "r"(parity)
                 : "memory");
    return ended != 0;
  }

  __device__ __forceinline__ static unsigned long long nanoseconds() {
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
  }

  unsigned long long state_;
};

/// For one thread. Both addresses and the size are multiples of 16 bytes, and the barrier must expect them.
__device__ __forceinline__ void start_bulk_load(void* to, const void* from, int bytes, Barrier& landed) {
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(to)),
               "l"(from), "r"(bytes), "r"(landed.address())
               : "memory");
}

/// The same into L2, with nothing to wait for.
__device__ __forceinline__ void start_prefetch(const void* from, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(from), "r"(bytes));
}

}  // namespace hone::tile

#endif
