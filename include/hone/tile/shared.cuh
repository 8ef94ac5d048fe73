// A bf16 tile in shared memory, laid out as both TMA and the tensor cores want it.
#ifndef HONE_TILE_SHARED_CUH
#define HONE_TILE_SHARED_CUH

namespace hone::tile {

/// A panel is as wide as the 32 banks.
constexpr int kPanelCols = 64;
constexpr int kPanelRowBytes = 128;

__host__ __device__ constexpr int cdiv(int count, int size) { return (count + size - 1) / size; }

__device__ __forceinline__ unsigned shared_address(const void* pointer) { return __cvta_generic_to_shared(pointer); }

/// Panels of 64 columns, one after another. In a panel's row r, the 16-byte piece p lies at place p ^ r % 8, so that
/// eight rows of one column of pieces touch each bank once. The pattern repeats every 1024 bytes.
template <int kRowCount, int kColCount>
struct alignas(1024) Shared {
  static constexpr int kRows = kRowCount, kCols = kColCount;
  static constexpr int kPanels = kCols / kPanelCols, kPanelBytes = kRows * kPanelRowBytes;
  static_assert(kRows > 0 && kRows % 8 == 0, "a shared tile's rows must be a multiple of 8");
  static_assert(kCols > 0 && kCols % kPanelCols == 0, "a shared tile's columns must be a multiple of 64");

  unsigned char bytes[2 * kRows * kCols];

  __host__ __device__ static constexpr unsigned offset(unsigned row, unsigned col) {
    return col / kPanelCols * kPanelBytes + row * kPanelRowBytes + (2 * (col % kPanelCols) ^ 16 * (row % 8));
  }

  __device__ __forceinline__ unsigned address(unsigned row = 0, unsigned col = 0) const {
    return shared_address(bytes) + offset(row, col);
  }

  /// Rows `index * kBandRows` onwards, as a tile of their own.
  template <int kBandRows>
  __device__ __forceinline__ Shared<kBandRows, kCols>& band(int index) {
    static_assert(kPanels == 1, "only a tile of 64 columns has bands; use an array of tiles");
    static_assert(kRows % kBandRows == 0, "the bands must divide the tile's rows");
    return reinterpret_cast<Shared<kBandRows, kCols>*>(bytes)[index];
  }

  /// Columns `index * 64` onwards, as a tile of their own.
  __device__ __forceinline__ Shared<kRows, kPanelCols>& panel(int index) {
    return reinterpret_cast<Shared<kRows, kPanelCols>*>(bytes)[index];
  }

  /// The 16 bytes from a column on that is a multiple of 8.
  __device__ __forceinline__ uint4& piece(unsigned row, unsigned col) {
    return *reinterpret_cast<uint4*>(bytes + offset(row, col));
  }
};

/// Rows of 128 bytes in any other type, such as fp8. Its columns still count pairs of bytes.
template <int kRows>
using SharedBytes = Shared<kRows, kPanelCols>;

/// A tile that an MMA is to read with its rows as columns. Nothing moves.
template <class Tile>
struct Transposed {
  static constexpr int kRows = Tile::kCols, kCols = Tile::kRows;
  const Tile& tile;
};

template <class Tile>
__device__ __forceinline__ Transposed<Tile> transposed(const Tile& tile) {
  return {tile};
}

/// The block's dynamic shared memory. Traps if the launch gave too little.
template <class Storage>
__device__ __forceinline__ Storage& shared_storage() {
  static_assert(sizeof(Storage) <= 227 << 10, "a block has at most 227 KB of shared memory; use fewer stages");
  extern __shared__ __align__(1024) unsigned char hone_tile_storage[];
  unsigned size;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(size));
  if (size < sizeof(Storage)) __trap();
  return *reinterpret_cast<Storage*>(hone_tile_storage);
}

}  // namespace hone::tile

#endif
