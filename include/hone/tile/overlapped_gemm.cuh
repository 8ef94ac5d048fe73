// A packed GEMM whose epilogue has three warps of its own. The consumers leave their sums in shared memory, rounded to
// 16 bits, and go on with the next tile. So the epilogue's arithmetic and its waits for memory are hidden behind the MMAs.
#ifndef HONE_TILE_OVERLAPPED_GEMM_CUH
#define HONE_TILE_OVERLAPPED_GEMM_CUH

#include <hone/shared_row.cuh>
#include <hone/tile/packed_gemm.cuh>

namespace hone::tile {
namespace detail {

constexpr int kFinishingThreads = 96;

/// Starts the loads of kCount rows, and then finishes them. A row beyond `last` is that one again.
template <int kCount, int kStep, class Start, class Sums>
__device__ __forceinline__ void finish_rows(const Start& start, const Sums& sums_of, int first, int last) {
  const int row = min(first + (kCount - 1) * kStep, last);
  const auto take = start(row);
  if constexpr (kCount > 1) finish_rows<kCount - 1, kStep>(start, sums_of, first, last);
  take(sums_of(row));
}

/// A thread keeps to its columns, so that what depends on them alone is found once for many rows.
template <class Element, int kWidth, int kBatch, int kCols, class Finish>
__device__ __forceinline__ void finish_tile(const Shared<128, kCols>& sums, Corner corner, int rows, int cols,
                                            const Finish& finish) {
  constexpr int kAcross = kCols / 8, kStep = kFinishingThreads / kAcross;
  const int thread = threadIdx.x - 2 * kWarpgroupThreads, first = corner.row + thread / kAcross;
  const int end = min(corner.row + 128, rows), last = end - 1 - (end - 1 - first) % kStep;
  if (first >= end) return;
#pragma unroll 1
  for (int col = thread % kAcross * kWidth; col < min(kCols, cols - corner.col); col += kAcross * kWidth) {
    const hone::Place<kWidth, Kept::nowhere, int> at{corner.col + col};
    const auto start = finish(corner.layer, at);
    const auto sums_of = [&](int row) {
      return hone::load(at, reinterpret_cast<const Element*>(sums.bytes + sums.offset(row - corner.row, col)));
    };
#pragma unroll 1
    for (int row = first; row <= last; row += kBatch * kStep) finish_rows<kBatch, kStep>(start, sums_of, row, last);
  }
}

}  // namespace detail

/// As `multiply_packed`, but the sums are rounded to Element, which is bf16 or f16.
///
/// The product's `finish(layer, place)(row)(sums)` takes the kWidth sums of a row from column `place.index` on. Its second
/// call should do the loading, and is made for kBatch rows ahead of the third; 2 and 11 waste least. kWidth must
/// divide the columns.
template <int kCols, int kBlocks, int kBandRows, class Element, int kWidth, int kBatch, class Product>
__device__ __forceinline__ void multiply_overlapped(const Map<128, 3>& left, const Map<kCols / kBlocks, 3>& right,
                                                    const Product& product) {
  static_assert(!Panel<Product::kFormat>::kIsSplit, "a split format's sums would lose their digits");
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
    shared.free.init(detail::kFinishingThreads);
  }
  sync_cluster<kBlocks>();
  const detail::PackedTiles<kCols, kBlocks, kBandRows, Product> tiles(product);

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    int parity = 0;
    for (const Place tile : tiles.all()) {
      const auto part = tiles.part_of(tile);
      Floats<64, kCols> sums = {};
      detail::sum_panels<Product::kFormat>(sums, inputs, consumer, part.end - part.begin);
      shared.free.wait(parity ^= 1);
      store(shared.sums, rounded < hone::detail::kIsBf16<Element> ? Format::bf16 : Format::f16 > (sums), 64 * consumer);
      shared.full.arrive();
    }
  };

  const auto finish = [&] {
    int parity = 1;
    for (const Place tile : tiles.all()) {
      shared.full.wait(parity ^= 1);
      detail::finish_tile<Element, kWidth, kBatch>(shared.sums,
                                                   {tiles.top_of(tile), tile.col * kCols, tiles.part_of(tile).number},
                                                   product.left.rows, product.right.rows, product.finish);
      shared.free.arrive();
    }
  };

  const int index = warp();
  if (index < 8) {
    consume(index / 4);
  } else if (index < 11) {
    finish();
  } else if (is_elected()) {
    tiles.load(shared.inputs, left, right);
  }
}

}  // namespace hone::tile

#endif
