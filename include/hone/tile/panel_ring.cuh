// How a block without a producer warp brings packed panels to the tensor cores. It needs sm_80, and uses Hopper's
// instructions where it is built for sm_90a.
#ifndef HONE_TILE_PANEL_RING_CUH
#define HONE_TILE_PANEL_RING_CUH

#include <hone/tile/barrier.cuh>
#include <hone/tile/warp_mma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile::detail {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasWgmma = true;
#else
constexpr bool kHasWgmma = false;
#endif

/// The shared memory through which packed panels pass. Hopper fills it by bulk copies, and Ampere by `cp.async`.
template <int kThreads, int kCols>
class PanelRing {
 public:
  static constexpr int kStages = 3;
  using Stage = Shared<kCols, kPanelCols>;

  __device__ __forceinline__ PanelRing(Stage* stages, Barrier* landed) : stages_(stages), landed_(landed) {
    if constexpr (kHasWgmma) {
      if (threadIdx.x == 0) {
        for (int i = 0; i < kStages; ++i) landed[i].init(1);
      }
    }
  }

  /// Of the block's `turn`th panel, which has so many rows, or none after the last. No warp may still read the stage.
  __device__ __forceinline__ void fetch(int turn, const uint4* from, int rows) {
    Stage& stage = stages_[turn % kStages];
    if constexpr (kHasWgmma) {
      if (threadIdx.x == 0 && rows > 0) {
        landed_[turn % kStages].arrive_expecting(rows * kPanelRowBytes);
        start_bulk_load(&stage, from, rows * kPanelRowBytes, landed_[turn % kStages]);
      }
    } else {
#pragma unroll
      for (int first = 0; first < 8 * kCols; first += kThreads) {
        if (const int piece = first + threadIdx.x; piece < 8 * rows)
          hone::start_copy(reinterpret_cast<Pack<unsigned>*>(stage.bytes) + piece, &from[piece].x);
      }
      close_batch();
    }
  }

  /// For the whole block, when one more panel has been asked for. Afterwards no warp reads the one before.
  __device__ __forceinline__ const Stage& await(int turn) {
    if constexpr (!kHasWgmma) wait_for_batches<kStages - 2>();
    __syncthreads();
    if constexpr (kHasWgmma) landed_[turn % kStages].wait(turn / kStages % 2);
    return stages_[turn % kStages];
  }

 private:
  Stage* const stages_;
  Barrier* const landed_;
};

/// sums = a b', or sums += a b', for each warp's 16 rows. With wgmma, `wait_for_products` must follow.
template <Format kFormat, int kCols>
__device__ __forceinline__ void start_panel_of_warp(Floats<16, kCols>& sums, Bf16s<16, kPanelCols>& a,
                                                    const Shared<kCols, kPanelCols>& b, bool adds) {
  if constexpr (kHasWgmma) start_panel<kFormat>(sums, a, b, adds);
  if constexpr (!kHasWgmma) add_panel_of_warp<kFormat>(sums, a, b, adds);
}

}  // namespace hone::tile::detail

#endif
