// Hopper's Tensor Memory Accelerator (TMA): one thread has it move whole tiles to or from shared memory. Beyond a
// tensor's edges, it reads zeros and writes nothing.
#ifndef HONE_TILE_TMA_CUH
#define HONE_TILE_TMA_CUH

#include <hone/tile/barrier.cuh>
#include <hone/tile/registers.cuh>
#include <hone/tile/warps.cuh>

namespace hone::tile {

/// How a stack of matrices lies in memory: as x[layer, row, col], or as x[row, layer, col] in tiles of [kRows, 1, 64].
enum class Layers { apart, interleaved };

/// What `hone: map NAME = TENSOR in tiles of [kRows, 64]` passes, for a bf16 tensor of kDimensions. In another type a
/// tile's rows have 128 bytes too. It has the bytes of a CUtensorMap, and the parameter must be `const __grid_constant__`.
template <int kRows, int kDimensions = 2, Layers kLayers = Layers::apart>
struct alignas(64) Map {
  static_assert(kRows >= 8 && kRows <= 256, "a map's tile has 8 to 256 rows");
  static_assert(kDimensions == 2 || kDimensions == 3,
                "a map is of a matrix or of a stack of them; join its leading axes");

  unsigned char opaque[128];
};

/// Where a tile starts. Only a stack of matrices has layers.
struct Corner {
  int row = 0, col = 0, layer = 0;
};

/// For one thread. With kBlocks, the tile lands at the same place in each block of a cluster, and reports to the same
/// barrier in each.
template <int kBlocks = 1, int kRows, int kCols, int kMapRows, int kDimensions, Layers kLayers>
__device__ __forceinline__ void start_load(Shared<kRows, kCols>& to, const Map<kMapRows, kDimensions, kLayers>& from,
                                           Corner at, Barrier& landed) {
  static_assert(kRows == kMapRows, "the tile and the map's tiles must have as many rows");
  if constexpr (kLayers == Layers::interleaved) at = {at.layer, at.col, at.row};
#define HONE_TILE_LOAD(kind, corner, rest)                                                                        \
  asm volatile("cp.async.bulk.tensor." kind " [%0], [%1, {" corner "}], [%2]" rest ";" ::"r"(to.address(0, col)), \
               "l"(&from), "r"(landed.address()), "r"(at.col + col), "r"(at.row), "r"(at.layer),                  \
               "h"(static_cast<unsigned short>((1 << kBlocks) - 1))                                               \
               : "memory")
#define HONE_TILE_TO_SHARED ".shared::cluster.global.mbarrier::complete_tx::bytes"
#pragma unroll
  for (int col = 0; col < kCols; col += kPanelCols) {
    if constexpr (kBlocks == 1 && kDimensions == 2) HONE_TILE_LOAD("2d" HONE_TILE_TO_SHARED, "%3, %4", "");
    if constexpr (kBlocks == 1 && kDimensions == 3) HONE_TILE_LOAD("3d" HONE_TILE_TO_SHARED, "%3, %4, %5", "");
    if constexpr (kBlocks > 1 && kDimensions == 2)
      HONE_TILE_LOAD("2d" HONE_TILE_TO_SHARED ".multicast::cluster", "%3, %4", ", %6");
    if constexpr (kBlocks > 1 && kDimensions == 3)
      HONE_TILE_LOAD("3d" HONE_TILE_TO_SHARED ".multicast::cluster", "%3, %4, %5", ", %6");
  }
#undef HONE_TILE_TO_SHARED
#undef HONE_TILE_LOAD
}

/// Each thread that wrote to a shared tile calls this, and then synchronises, before a copy or an MMA reads it.
__device__ __forceinline__ void publish_writes() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// For one thread. If it `adds`, it does so atomically, in the tensor's own type.
template <int kMapRows, int kDimensions, int kRows, int kCols>
__device__ __forceinline__ void start_store(const Map<kMapRows, kDimensions>& to, const Shared<kRows, kCols>& from,
                                            Corner at, bool adds = false) {
  static_assert(kRows == kMapRows, "the tile and the map's tiles must have as many rows");
#define HONE_TILE_STORE(instruction, corner)                                                              \
  asm volatile(instruction ".bulk_group [%0, {" corner "}], [%1];" ::"l"(&to), "r"(from.address(0, col)), \
               "r"(at.col + col), "r"(at.row), "r"(at.layer)                                              \
               : "memory")
#define HONE_TILE_STORE_OR_ADD(kind, corner)                                                \
  if (adds)                                                                                 \
    HONE_TILE_STORE("cp.reduce.async.bulk.tensor." kind ".global.shared::cta.add", corner); \
  else                                                                                      \
    HONE_TILE_STORE("cp.async.bulk.tensor." kind ".global.shared::cta", corner)
#pragma unroll
  for (int col = 0; col < kCols; col += kPanelCols) {
    if constexpr (kDimensions == 2) {
      HONE_TILE_STORE_OR_ADD("2d", "%2, %3");
    } else {
      HONE_TILE_STORE_OR_ADD("3d", "%2, %3, %4");
    }
  }
#undef HONE_TILE_STORE_OR_ADD
#undef HONE_TILE_STORE
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Waits until all of this thread's stores but the newest kPending have read their tiles, as they must before the
/// tiles change or the block ends.
template <int kPending = 0>
__device__ __forceinline__ void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// The shared memory through which consumers' results leave. Each warp sends its own 16 rows, a panel at a time, and
/// waits for no other. With a slot for each panel of a tile, it does not wait for TMA either.
template <int kConsumers, int kSlots>
class Outbox {
  static_assert(kSlots >= 1, "an outbox needs a slot");

 public:
  /// For every thread of a consumer, which must call `wait_for_stores` before it ends.
  template <int kMapRows, int kDimensions, int kCols>
  __device__ __forceinline__ void send(const Map<kMapRows, kDimensions>& to, const Bf16s<64, kCols>& tile, Corner at,
                                       bool adds = false) {
    static_assert(kMapRows == 16, "an outbox needs a map in tiles of [16, 64]");
    static_assert(kCols % kPanelCols == 0, "an outbox sends a multiple of 64 columns");
    const int mine = warp();
#pragma unroll
    for (int panel = 0; panel < kCols / kPanelCols; ++panel) {
      Bf16s<16, kPanelCols> part;
#pragma unroll
      for (int i = 0; i < kPanelCols / 4; ++i) part.words[i] = tile.words[panel * kPanelCols / 4 + i];
      auto& slot = slots_[mine][panel % kSlots];
      if (panel == 0) wait_for_stores();
      if (panel >= kSlots) wait_for_stores<kSlots - 1>();
      __syncwarp();
      store(slot, part);
      publish_writes();
      __syncwarp();
      if (is_elected()) start_store(to, slot, {at.row + mine % 4 * 16, at.col + panel * kPanelCols, at.layer}, adds);
    }
  }

 private:
  Shared<16, kPanelCols> slots_[4 * kConsumers][kSlots];
};

}  // namespace hone::tile

#endif
