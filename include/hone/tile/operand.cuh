// The operands of a product as functions, and their packing into panels.
#ifndef HONE_TILE_OPERAND_CUH
#define HONE_TILE_OPERAND_CUH

#include <hone/reduce.cuh>
#include <hone/tile/formats.cuh>
#include <hone/tile/shared.cuh>

namespace hone::tile {

/// Which of a matrix's indices moves to the next element in memory.
enum class Fastest { row, col };

/// For an operand whose elements need only the number of their column.
struct PlainColumns {
  __device__ __forceinline__ int operator()(int depth) const { return depth; }
};

/// A stack of matrices, whose columns are what the product sums over. An element is `line(layer, row)(column(depth))`,
/// so that what depends on the row alone, or on the column alone, need not be computed for each.
template <Fastest kFastest, class Line, class Column>
struct Operand {
  int layers, rows, depth;
  Line line;
  Column column;
};

template <Fastest kFastest, class Line, class Column = PlainColumns>
__device__ __forceinline__ Operand<kFastest, Line, Column> operand(int layers, int rows, int depth, Line line,
                                                                   Column column = {}) {
  return {layers, rows, depth, line, column};
}

/// The same pointer to global memory. The compiler would otherwise take it apart, and add it up again at each use.
template <class Element>
__device__ __forceinline__ Element* opaque(Element* pointer) {
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
  return pointer;
}

/// Bit i is test(i).
template <int kCount, class Test>
__device__ __forceinline__ int bits_of(Test test) {
  int bits = 0;
#pragma unroll
  for (int i = 0; i < kCount; ++i) bits |= int{test(i)} << i;
  return bits;
}

/// The block of a kernel that measures or packs. Its grid may have any size.
constexpr int kPackingThreads = 256;

namespace detail {

constexpr int kPackedSide = 64;

__device__ __forceinline__ auto& packing_tile() {
  __shared__ float tile[kPackedSide][kPackedSide + 1];
  return tile;
}

/// Eight numbers of a row, from `depth` on. Eight neighbouring lanes have one row. Beyond the operand they are zeros.
struct Octet {
  int layer, row, depth;
  bool has_row;
  /// Among the rows of all layers.
  long number;
  float numbers[8];
};

/// Calls visit(octet) in every thread. Tiles pass through shared memory, so that reads are coalesced in either layout.
template <Fastest kFastest, class Line, class Column, class Visit>
__device__ __forceinline__ void for_each_octet(const Operand<kFastest, Line, Column>& from, Visit visit) {
  auto& tile = packing_tile();
  const int down = cdiv(from.rows, kPackedSide), across = cdiv(from.depth, kPackedSide);
  for (long index = blockIdx.x; index < long(from.layers) * down * across; index += gridDim.x) {
    const int layer = index / (long(down) * across), within = index % (long(down) * across);
    const int top = (kFastest == Fastest::row ? within % down : within / across) * kPackedSide;
    const int left = (kFastest == Fastest::row ? within / down : within % across) * kPackedSide;
    constexpr int kAtOnce = kPackingThreads / kPackedSide;
    const auto place = [](int i) {
      const int fast = threadIdx.x % kPackedSide, slow = threadIdx.x / kPackedSide + i * kAtOnce;
      return kFastest == Fastest::row ? int2{fast, slow} : int2{slow, fast};
    };
    float numbers[kPackedSide / kAtOnce];
#pragma unroll
    for (int i = 0; i < kPackedSide / kAtOnce; ++i) {
      const auto line = from.line(layer, min(top + place(i).x, from.rows - 1));
      numbers[i] = line(from.column(min(left + place(i).y, from.depth - 1)));
    }
    __syncthreads();  // The last tile may still be read.
#pragma unroll
    for (int i = 0; i < kPackedSide / kAtOnce; ++i)
      tile[place(i).x][place(i).y] = left + place(i).y < from.depth ? numbers[i] : 0;
    __syncthreads();
#pragma unroll
    for (int first = 0; first < kPackedSide; first += kPackingThreads / 8) {
      const int row = first + threadIdx.x / 8, col = threadIdx.x % 8 * 8;
      Octet octet{layer, top + row, left + col, top + row < from.rows, long(layer) * from.rows + top + row};
#pragma unroll
      for (int i = 0; i < 8; ++i) octet.numbers[i] = tile[row][col + i];
      visit(octet);
    }
  }
}

/// Counts the numbers that will lose digits.
__device__ __forceinline__ void scale(Octet& octet, RowRange* ranges) {
  const float factor = RowRange{octet.has_row ? ranges[octet.number].largest : 0}.scale();
  unsigned inexact = 0;
#pragma unroll
  for (float& number : octet.numbers) {
    inexact += number != 0 && fabsf(number * factor) < RowRange::kLeastExact;
    number *= factor;
  }
  if (inexact > 0 && octet.has_row) atomicAdd(&ranges[octet.number].inexact, inexact);
}

}  // namespace detail

/// What `split_f16` needs before `pack`. `ranges` starts as zeros, with 8 bytes for each row.
template <class From>
__device__ __forceinline__ void measure_rows(void* ranges, const From& from) {
  detail::for_each_octet(from, [&](const detail::Octet& octet) {
    unsigned largest = 0;
#pragma unroll
    for (float number : octet.numbers) largest = max(largest, __float_as_uint(number) & 0x7fffffff);
    largest = warp_reduce<8>(largest, Max{});
    if (threadIdx.x % 8 == 0 && octet.has_row)
      atomicMax(&static_cast<RowRange*>(ranges)[octet.number].largest, largest);
  });
}

/// How the panels of a layer lie. `by_rows` is a matrix for a tensor map, with 64 elements of two bytes to a panel.
/// `by_panels` is a swizzled `Shared` tile for each panel, with all the rows.
enum class Order { by_rows, by_panels };

template <Format kFormat, Order kOrder = Order::by_rows, class From>
__device__ __forceinline__ void pack(void* panels, const From& from, void* ranges = nullptr) {
  using Panel = Panel<kFormat>;
  const int count = Panel::count(from.depth);
  detail::for_each_octet(from, [&](detail::Octet& octet) {
    if constexpr (kFormat == Format::split_f16) detail::scale(octet, static_cast<RowRange*>(ranges));
    if (!octet.has_row || octet.depth / Panel::kDepth >= count) return;
    constexpr int kEach = Panel::kPerWord, kPerPiece = 4 * kEach;
    const int panel = octet.depth / Panel::kDepth, first = octet.depth % Panel::kDepth / kPerPiece;
    const int swizzle = kOrder == Order::by_panels ? octet.row % 8 : 0;
    const long place = kOrder == Order::by_panels ? (long(octet.layer) * count + panel) * from.rows + octet.row
                                                  : (long(octet.layer) * from.rows + octet.row) * count + panel;
    uint4* const pieces = static_cast<uint4*>(panels) + 8 * place;
#pragma unroll
    for (int i = 0; i < 8 / kPerPiece; ++i) {
      const float* const at = octet.numbers + i * kPerPiece;
      const auto piece = [&](auto word) {
        return uint4{word(at), word(at + kEach), word(at + 2 * kEach), word(at + 3 * kEach)};
      };
      // An infinity is all low part, so that it meets only the other number's high part, which has that number's sign.
      const auto is_low = [](const float* numbers) {
        return kFormat == Format::split_tf32 && !(fabsf(__uint_as_float(Panel::high_word(numbers))) < INFINITY);
      };
      pieces[first + i ^ swizzle] =
          piece([&](const float* numbers) { return is_low(numbers) ? 0 : Panel::high_word(numbers); });
      if constexpr (Panel::kIsSplit)
        pieces[4 + first + i ^ swizzle] = piece([&](const float* numbers) {
          return is_low(numbers) ? Panel::high_word(numbers) : Panel::low_word(numbers);
        });
    }
  });
}

}  // namespace hone::tile

#endif
