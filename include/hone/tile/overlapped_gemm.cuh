// A packed GEMM whose epilogue has three warps of its own. The consumers leave their sums in shared memory, rounded to
// 16 bits, and go on with the next tile. So the epilogue's arithmetic and its waits for memory are hidden behind the MMAs.
#ifndef HONE_TILE_OVERLAPPED_GEMM_CUH
#define HONE_TILE_OVERLAPPED_GEMM_CUH

#include <hone/shared_row.cuh>
#include <hone/tile/packed_gemm.cuh>

namespace hone {

/// Where a load only brings its vector into L2.
template <int kWidth>
struct PlaceAhead : Place<kWidth, Kept::nowhere, int> {};

template <int kWidth, class Element>
__device__ __forceinline__ Vector<Element, kWidth> load(PlaceAhead<kWidth>, const Element* from) {
  prefetch(from);
  return {};
}

}  // namespace hone

namespace hone::tile {
namespace detail {

/// Starts the loads of kCount rows, and then finishes them. A row beyond `last` is that one again.
template <int kCount, int kStep, class Start, class Sums>
__device__ __forceinline__ void finish_rows(const Start& start, const Sums& sums_of, int first, int last) {
  const int row = min(first + (kCount - 1) * kStep, last);
  const auto take = start(row);
  if constexpr (kCount > 1) finish_rows<kCount - 1, kStep>(start, sums_of, first, last);
  take(sums_of(row));
}

/// A finishing thread's part of a tile. It keeps to its columns, so that what depends on them is found once for many rows.
template <int kCols, int kWidth, int kThreads>
class TileShare {
  static constexpr int kAcross = kCols / 8, kStep = kThreads / kAcross;

 public:
  __device__ __forceinline__ TileShare(Corner corner, int rows, int cols)
      : corner_(corner), first_(corner.row + thread() / kAcross) {
    const int end = min(corner.row + 128, rows);
    last_ = end - 1 - (end - 1 - first_) % kStep;
    cols_ = first_ < end && thread() < kStep * kAcross ? min(kCols, cols - corner.col) : 0;
  }

  template <class Finish>
  __device__ __forceinline__ void prefetch(const Finish& finish) const {
#pragma unroll 1
    for (int col = thread() % kAcross * kWidth; col < cols_; col += kAcross * kWidth) {
      const auto start = finish(corner_.layer, PlaceAhead<kWidth>{{corner_.col + col}});
#pragma unroll 4
      for (int row = first_; row <= last_; row += kStep) start(row);
    }
  }

  template <class Element, int kBatch, class Finish>
  __device__ __forceinline__ void finish(const Shared<128, kCols>& sums, const Finish& finish) const {
#pragma unroll 1
    for (int col = thread() % kAcross * kWidth; col < cols_; col += kAcross * kWidth) {
      const hone::Place<kWidth, Kept::nowhere, int> at{corner_.col + col};
      const auto start = finish(corner_.layer, at);
      const auto sums_of = [&](int row) {
        return hone::load(at, reinterpret_cast<const Element*>(sums.bytes + sums.offset(row - corner_.row, col)));
      };
#pragma unroll 1
      for (int row = first_; row <= last_; row += kBatch * kStep)
        finish_rows<kBatch, kStep>(start, sums_of, row, last_);
    }
  }

 private:
  __device__ __forceinline__ static int thread() { return threadIdx.x - (11 * 32 - kThreads); }

  Corner corner_;
  int first_, last_, cols_;
};

}  // namespace detail

/// As `multiply_packed`, but the sums are rounded to Element, which is bf16 or f16.
///
/// The product's `finish(layer, place)(row)(sums)` takes the kWidth sums of a row from column `place.index` on. Its second
/// call should do the loading, and is made for kBatch rows ahead of the third; 4 and 11 waste least. kWidth must
/// divide the columns. With kPrefetches, what those calls load with `hone::load` comes into L2 a tile earlier.
///
/// kWarps finish: 3, or with the consumers 11, which suits a product so shallow that its epilogue takes longer.
template <int kCols, int kBlocks, int kBandRows, class Element, int kWidth, int kBatch, bool kPrefetches, int kWarps,
          Layers kLeft, Layers kRight, class Product>
__device__ __forceinline__ void multiply_overlapped(const Map<128, 3, kLeft>& left,
                                                    const Map<kCols / kBlocks, 3, kRight>& right,
                                                    const Product& product) {
  static_assert(!Panel<Product::kFormat>::kIsSplit, "a split format's sums would lose their digits");
  static_assert(kWarps == 3 || kWarps == 11, "three warps finish, alone or with the consumers");
  using Stage = detail::GemmStage<kCols>;
  struct Storage {
    Shared<128, kCols> sums;
    Pipeline<Stage, ((225 << 10) - sizeof(sums)) / sizeof(Stage), kBlocks> inputs;
    Barrier full, free;
  };
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) {
    shared.inputs.init(2);
    shared.full.init(2 * kWarpgroupThreads);
    shared.free.init(32 * kWarps);
  }
  sync_cluster<kBlocks>();
  const detail::PackedTiles<kCols, kBlocks, kBandRows, Product> tiles(product);

  const auto share_of = [&](Place tile) {
    return detail::TileShare<kCols, kWidth, 32 * kWarps>(
        {tiles.top_of(tile), tile.col * kCols, tiles.part_of(tile).number}, product.left.rows, product.right.rows);
  };
  const auto prefetch_after = [&](auto tile) {
    if (++tile; kPrefetches && tile != tile.end()) share_of(*tile).prefetch(product.finish);
  };
  const auto finish = [&](Place tile, int parity) {
    shared.full.wait(parity);
    share_of(tile).template finish<Element, kWarps == 3 ? kBatch : 6>(shared.sums, product.finish);
    shared.free.arrive();
  };

  const int index = warp();
  int parity = 0;
  if (index < 8) {
    auto inputs = shared.inputs.consumer();
    for (auto tile = tiles.all(); tile != tile.end(); ++tile, parity ^= 1) {
      const auto part = tiles.part_of(*tile);
      if constexpr (kWarps > 3) prefetch_after(tile);
      Floats<64, kCols> sums = {};
      detail::sum_panels<Product::kFormat>(sums, inputs, index / 4, part.end - part.begin);
      shared.free.wait(parity ^ 1);
      store(shared.sums, rounded < hone::detail::kIsBf16<Element> ? Format::bf16 : Format::f16 > (sums),
            index / 4 * 64);
      shared.full.arrive();
      if constexpr (kWarps > 3) finish(*tile, parity);
    }
  } else if (index < 11) {
    for (auto tile = tiles.all(); tile != tile.end(); ++tile, parity ^= 1) {
      prefetch_after(tile);
      finish(*tile, parity);
    }
  } else if (is_elected()) {
    tiles.load(shared.inputs, left, right);
  }
}

}  // namespace hone::tile

#endif
