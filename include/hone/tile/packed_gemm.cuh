// A whole GEMM for Hopper, of operands that lie in panels. It is the kernel that docs/tiles.md builds, for any format
// and any epilogue.
#ifndef HONE_TILE_PACKED_GEMM_CUH
#define HONE_TILE_PACKED_GEMM_CUH

#include <hone/tile/epilogue.cuh>
#include <hone/tile/pipeline.cuh>
#include <hone/tile/schedule.cuh>
#include <hone/tile/tma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {
namespace detail {

template <int kCols>
struct GemmStage {
  Shared<128, kPanelCols> left;
  Shared<kCols, kPanelCols> right;
};

/// The tensor cores truncate their sums. A split format would lose its digits to that, so it adds up its panels in f32.
template <Format kFormat, int kCols, class Consumer>
__device__ __forceinline__ void sum_panels(Floats<64, kCols>& sums, Consumer& inputs, int consumer, int panels) {
  for (int panel = 0; panel < panels; ++panel) {
    GemmStage<kCols>& stage = inputs.acquire();
    if constexpr (Panel<kFormat>::kIsSplit) {
      Floats<64, kCols> own;
      start_panel<kFormat>(own, stage.left.template band<64>(consumer), stage.right, false);
      wait_for_products(own);
      inputs.release();
      sums = map(Sum{}, sums, own);
    } else {
      start_panel<kFormat>(sums, stage.left.template band<64>(consumer), stage.right, true);
      wait_for_products<1>();
      if (panel > 0) inputs.release();
    }
  }
  if constexpr (!Panel<kFormat>::kIsSplit) {
    wait_for_products(sums);
    if (panels > 0) inputs.release();
  }
}

/// A block's tiles of 128 x kCols, and the loads for them.
template <int kCols, int kBlocks, int kBandRows, class Product>
class PackedTiles {
 public:
  __device__ __forceinline__ explicit PackedTiles(const Product& product)
      : product_(product), down_(cdiv(product.left.rows, 128 * kBlocks) * kBlocks) {}

  __device__ __forceinline__ Schedule<kBandRows, kBlocks> all() const {
    return {product_.part_count() * down_, cdiv(product_.right.rows, kCols)};
  }

  __device__ __forceinline__ int top_of(Place tile) const { return tile.row % down_ * 128; }

  /// The blocks of a cluster share their loads, and so must sum the same panels.
  __device__ __forceinline__ typename Product::Part part_of(Place tile) const {
    const int top = tile.row % down_ / kBlocks * kBlocks * 128, col = tile.col * kCols;
    return product_.part(tile.row / down_, {top, top + 128 * kBlocks - 1, col, col + kCols - 1});
  }

  template <class Inputs, class Left, class Right>
  __device__ __forceinline__ void load(Inputs& pipeline, const Left& left, const Right& right) const {
    auto inputs = pipeline.producer();
    constexpr int kShare = kCols / kBlocks;
    const int rank = rank_in_cluster<kBlocks>();
    for (const Place tile : all()) {
      const auto part = part_of(tile);
      for (int panel = part.begin; panel < part.end; ++panel) {
        const auto [stage, landed] = inputs.acquire();
        start_load(stage.left, left, {top_of(tile), panel * kPanelCols, part.layer}, landed);
        start_load<kBlocks>(stage.right.template band<kShare>(rank), right,
                            {tile.col * kCols + rank * kShare, panel * kPanelCols, part.layer}, landed);
      }
    }
  }

 private:
  const Product& product_;
  const int down_;
};

}  // namespace detail

/// The body of a persistent kernel with `__launch_bounds__(384, 1)`, clusters of kBlocks and 227 KB of shared memory.
/// A block takes tiles of 128 x kCols. The maps are of the packed operands.
template <int kCols, int kBlocks, int kBandRows, Layers kLeft, Layers kRight, class Product>
__device__ __forceinline__ void multiply_packed(const Map<128, 3, kLeft>& left,
                                                const Map<kCols / kBlocks, 3, kRight>& right, const Product& product) {
  using Stage = detail::GemmStage<kCols>;
  struct Storage {
    Pipeline<Stage, (200 << 10) / sizeof(Stage), kBlocks> inputs;
    Staging<Product::kFastest, 1, kCols> staging[8];
  };
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(2);
  sync_cluster<kBlocks>();
  const detail::PackedTiles<kCols, kBlocks, kBandRows, Product> tiles(product);

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    for (const Place tile : tiles.all()) {
      const auto part = tiles.part_of(tile);
      Floats<64, kCols> sums = {};
      detail::sum_panels<Product::kFormat>(sums, inputs, consumer, part.end - part.begin);
      shared.staging[warp()].finish(&sums, product, part, tiles.top_of(tile) + 16 * warp(), tile.col * kCols);
    }
  };

  split_roles<2>([&] { tiles.load(shared.inputs, left, right); }, consume);
}

}  // namespace hone::tile

#endif
