// A ring of stages in shared memory, which a producer fills through TMA and consumers empty.
#ifndef HONE_TILE_PIPELINE_CUH
#define HONE_TILE_PIPELINE_CUH

#include <hone/tile/barrier.cuh>
#include <hone/tile/warps.cuh>

namespace hone::tile {

/// A stage is a shared tile, or a struct that is aligned as one. In a cluster of kBlocks, whose producers
/// write to each other's stages, a stage is free only when the consumers of all have released it.
///
/// With kIsReadByThreads, each thread releases a stage for itself and not each warp. compute-sanitizer needs that where
/// threads read what `start_bulk_load` wrote.
template <class Stage, int kStages, int kBlocks = 1, bool kIsReadByThreads = false>
class Pipeline {
  static_assert(kBlocks == 1 || !kIsReadByThreads, "in a cluster, warps release the stages");
  static_assert(kStages >= 1, "a pipeline needs a stage");
  static_assert(alignof(Stage) == 1024, "a stage is a shared tile, or a struct of them");
  static_assert(kBlocks >= 1 && kBlocks <= 8, "a cluster has 1 to 8 blocks");

  struct Cursor {
    int index = 0, parity = 0;

    __device__ __forceinline__ Cursor advance() {
      const Cursor before = *this;
      if (++index == kStages) *this = {0, parity ^ 1};
      return before;
    }
  };

 public:
  /// For one thread, with `sync_cluster` to follow.
  __device__ __forceinline__ void init(int consumer_warpgroups) {
    for (int i = 0; i < kStages; ++i) {
      full_[i].init(1);
      free_[i].init((kIsReadByThreads ? kWarpgroupThreads : 4) * consumer_warpgroups * kBlocks);
    }
  }

  /// A stage to fill, and the barrier that its loads must report to.
  struct Vacancy {
    Stage& stage;
    Barrier& landed;
  };

  /// For the one thread that produces.
  class Producer {
   public:
    __device__ __forceinline__ explicit Producer(Pipeline& pipeline) : pipeline_(pipeline) {}

    /// A block must outlive the releases that the others send it.
    __device__ __forceinline__ ~Producer() {
      for (int i = 0; kBlocks > 1 && i < kStages; ++i) next_free();
    }

    /// The stage is full once so many bytes have landed.
    __device__ __forceinline__ Vacancy acquire(int bytes = sizeof(Stage)) {
      const int index = next_free();
      pipeline_.full_[index].arrive_expecting(bytes);
      return {pipeline_.stages_[index], pipeline_.full_[index]};
    }

   private:
    __device__ __forceinline__ int next_free() {
      const Cursor cursor = next_.advance();
      pipeline_.free_[cursor.index].wait(cursor.parity ^ 1);
      return cursor.index;
    }

    Pipeline& pipeline_;
    Cursor next_;
  };

  /// For every thread that consumes.
  class Consumer {
   public:
    __device__ __forceinline__ explicit Consumer(Pipeline& pipeline) : pipeline_(pipeline) {}

    /// Waits until the next stage is full.
    __device__ __forceinline__ Stage& acquire() {
      const Cursor cursor = next_.advance();
      pipeline_.full_[cursor.index].wait(cursor.parity);
      return pipeline_.stages_[cursor.index];
    }

    /// Gives back the oldest stage that this warp holds. The MMAs that read it must have ended.
    __device__ __forceinline__ void release() {
      Barrier& barrier = pipeline_.free_[oldest_.advance().index];
      const int lane = threadIdx.x % 32;
      __syncwarp();
      if (kBlocks == 1 && (kIsReadByThreads || lane == 0)) barrier.arrive();
      if (kBlocks > 1 && lane < kBlocks) barrier.arrive_in_block(lane);
    }

   private:
    Pipeline& pipeline_;
    Cursor next_, oldest_;
  };

  __device__ __forceinline__ Producer producer() { return Producer(*this); }
  __device__ __forceinline__ Consumer consumer() { return Consumer(*this); }

 private:
  Stage stages_[kStages];
  Barrier full_[kStages], free_[kStages];
};

}  // namespace hone::tile

#endif
