// How a product's sums leave the registers. Each warp passes its own through shared memory, so that neighbouring lanes
// write neighbouring elements, and the epilogue's code is there only once.
#ifndef HONE_TILE_EPILOGUE_CUH
#define HONE_TILE_EPILOGUE_CUH

#include <hone/depth_range.hpp>
#include <hone/tile/operand.cuh>
#include <hone/tile/registers.cuh>

namespace hone::tile {

/// For each layer, left times the transpose of right. `finish(layer, fast)` returns the function that takes `(slow, sum)`
/// for each element of a line. Here `fast` is the index that kFastest names, and `slow` the other.
///
/// The depth can be cut into `parts`, which different blocks sum (split-K). Part p then finishes layer l as
/// `p * layers + l`. The ranges are for `split_f16`.
template <Format kOperands, Fastest kResults, class Left, class Right, class Finish>
struct Product {
  static constexpr Format kFormat = kOperands;
  static constexpr Fastest kFastest = kResults;
  /// See `Reducing`.
  static constexpr int kRun = 0;

  Left left;
  Right right;
  Finish finish;
  int parts;
  const RowRange *left_ranges, *right_ranges;
  bool has_missing_taps = false;

  /// Zeros stand for terms that some sums do not have, so an infinity or a NaN must not spread through them.
  __device__ __forceinline__ Product with_missing_taps() const {
    return {left, right, finish, parts, left_ranges, right_ranges, true};
  }

  /// A layer, and the panels that one part of it sums.
  struct Part {
    int number, layer, begin, end;
  };

  __device__ __forceinline__ int part_count() const { return parts * left.layers; }

  /// For the tile of sums with those corners.
  __device__ __forceinline__ Part part(int number, Corners /*corners*/) const {
    const long panels = Panel<kFormat>::count(left.depth), index = number / left.layers;
    return {number, number % left.layers, int(index * panels / parts), int((index + 1) * panels / parts)};
  }

  /// One element in plain f32, by the whole warp.
  __device__ __forceinline__ float plain_sum(Part part, int row, int col) const {
    const auto of_left = left.line(part.layer, row);
    const auto of_right = right.line(part.layer, col);
    const int end = min(long(part.end) * Panel<kFormat>::kDepth, long(left.depth));
    float sum = 0;
#pragma unroll 8
    for (int depth = part.begin * Panel<kFormat>::kDepth + lane(); depth < end; depth += 32) {
      const float a = of_left(left.column(depth)), b = of_right(right.column(depth));
      sum += has_missing_taps && (a == 0 || b == 0) ? 0 : a * b;
    }
    return warp_reduce(sum);
  }
};

template <Format kFormat, Fastest kFastest, class Left, class Right, class Finish>
__device__ __forceinline__ Product<kFormat, kFastest, Left, Right, Finish> product(Left left, Right right,
                                                                                   Finish finish, int parts = 1,
                                                                                   const void* left_ranges = nullptr,
                                                                                   const void* right_ranges = nullptr) {
  return {left,
          right,
          finish,
          parts,
          static_cast<const RowRange*>(left_ranges),
          static_cast<const RowRange*>(right_ranges)};
}

/// A product whose tiles sum only the panels that meet `needed_depth(corners)`.
template <class Whole, class Needed>
struct Skipping : Whole {
  Needed needed_depth;

  __device__ __forceinline__ typename Whole::Part part(int number, Corners corners) const {
    constexpr long kDepth = Panel<Whole::kFormat>::kDepth;
    typename Whole::Part part = Whole::part(number, corners);
    const DepthRange needed = needed_depth(corners);
    part.begin = min(max(needed.begin / kDepth, long{part.begin}), long{part.end});
    part.end = needed.begin < needed.end
                   ? max(min((needed.end + kDepth - 1) / kDepth, long{part.end}), long{part.begin})
                   : part.begin;
    return part;
  }
};

template <class Whole, class Needed>
__device__ __forceinline__ Skipping<Whole, Needed> skipping(Whole product, Needed needed_depth) {
  return {product, needed_depth};
}

/// Which of a result's two indices, as `Product` names them.
enum class Along { fast, slow };

/// A product whose epilogue also gets runs of kLength neighbouring sums, to pool or reduce them:
/// `reduce(layer, fast)(slow, sums)`, where the index that they lie along counts runs. kLength must divide its extent.
template <class Whole, int kLength, Along kIndex, class Reduce>
struct Reducing : Whole {
  static_assert(kLength >= 2 && 16 % kLength == 0, "a run has 2, 4, 8 or 16 sums");
  static constexpr int kRun = kLength;
  static constexpr Along kAlong = kIndex;

  Reduce reduce;
};

template <int kLength, Along kAlong, class Whole, class Reduce>
__device__ __forceinline__ Reducing<Whole, kLength, kAlong, Reduce> reducing(Whole product, Reduce reduce) {
  return {product, reduce};
}

/// A warp's shared memory for kTiles accumulators of kCols columns, which lie one above another.
template <Fastest kFastest, int kTiles, int kCols>
class Staging {
  static_assert(kTiles == 1 || kTiles == 2, "a warp has 16 or 32 rows");
  static constexpr bool kByRows = kFastest == Fastest::row;
  static constexpr int kWidth = kCols < 32 ? kCols : 32;
  static constexpr int kFast = kByRows ? 16 * kTiles : kWidth, kSlow = kByRows ? kWidth : 16 * kTiles;
  static constexpr int kLinesEach = kSlow * kFast / 32;

 public:
  /// Where the warp's first sum belongs, in a result of so many rows and columns.
  struct Target {
    int row, col, rows, cols;
  };

  /// For the whole warp. `finish(fast)` is as for a `Product`.
  template <class Sums, class Finish>
  __device__ __forceinline__ void write(const Sums* sums, Target at, Finish finish) {
    for_each_window(sums, at, finish, [](Window, bool) {});
  }

  /// The same for a product's own.
  template <class Sums, class Product>
  __device__ __forceinline__ void finish(const Sums* sums, const Product& product, typename Product::Part part, int row,
                                         int col) {
    const bool needs_finite = Panel<Product::kFormat>::kIsSplit || product.has_missing_taps;
    for_each_window(
        sums, {row, col, product.left.rows, product.right.rows},
        [&](int fast) { return product.finish(part.number, fast); },
        [&](Window window, bool is_finite) {
          if (Product::kFormat == Format::split_f16 || (needs_finite && !__all_sync(~0u, is_finite)))
            repair(product, part, window);
          if constexpr (Product::kRun > 0) hand_over_runs(product, part.number, window);
        });
  }

 private:
  /// Where the staged sums start in the result, and where that ends.
  struct Window {
    int fast, slow, fast_end, slow_end;
  };

  __device__ __forceinline__ static int place() { return lane() % kFast; }
  __device__ __forceinline__ static int first_line(int of_lane = lane()) { return of_lane / kFast * kLinesEach; }

  /// Stages kWidth columns at a time. `amend(window, whether this lane's sums were finite)` may change them.
  template <class Sums, class Finish, class Amend>
  __device__ __forceinline__ void for_each_window(const Sums* sums, Target at, Finish finish, Amend amend) {
    if (at.row >= at.rows) return;
#pragma unroll 1
    for (int first = 0; first < kCols && at.col + first < at.cols; first += kWidth) {
      __syncwarp();
      float zero_if_finite = 0;
#pragma unroll
      for (int each = 0; each < kCols; each += kWidth) {
        if (each == first) put(sums, each, zero_if_finite);
      }
      __syncwarp();
      const Window window =
          kByRows ? Window{at.row, at.col + first, at.rows, at.cols} : Window{at.col + first, at.row, at.cols, at.rows};
      amend(window, zero_if_finite == 0);
      if (window.fast + place() < window.fast_end) hand_over(finish(window.fast + place()), window);
    }
  }

  /// Whole batches have no tests in them, and the compiler knows the low bits of their lines.
  template <class Take>
  __device__ __forceinline__ void hand_over(const Take& take, Window window) const {
    constexpr int kBatch = 8;
    const int end = min(first_line() + kLinesEach, window.slow_end - window.slow);
    int line = first_line();
#pragma unroll 1
    for (; line + kBatch <= end; line += kBatch) {
      const int slow = window.slow + line & (1 << 30) - kBatch;
#pragma unroll
      for (int i = 0; i < kBatch; ++i) take(slow + i, values_[line + i][place()]);
    }
#pragma unroll 1
    for (; line < end; ++line) take(window.slow + line, values_[line][place()]);
  }

  /// Neighbouring lanes take runs that lie side by side along `fast`.
  template <class Product>
  __device__ __forceinline__ void hand_over_runs(const Product& product, int layer, Window window) const {
    constexpr bool kIsFast = Product::kAlong == Along::fast;
    constexpr int kRun = Product::kRun, kWide = kIsFast ? kRun : 1, kHigh = kIsFast ? 1 : kRun;
    constexpr int kAcross = kFast / kWide;
    __syncwarp();
    const int across = lane() % kAcross * kWide;
    if (window.fast + across >= window.fast_end) return;
    const auto take = product.reduce(layer, (window.fast + across) / kWide);
    const int end = min(kSlow, window.slow_end - window.slow);
#pragma unroll 2
    for (int line = lane() / kAcross * kHigh; line < end; line += 32 / kAcross * kHigh) {
      alignas(16) float sums[kRun];
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if constexpr (!kIsFast || kRun < 4) {
          sums[i] = kIsFast ? values_[line][across + i] : values_[line + i][across];
        } else if (i % 4 == 0) {
          reinterpret_cast<float4&>(sums[i]) = reinterpret_cast<const float4&>(values_[line][across + i]);
        }
      }
      take((window.slow + line) / kHigh, sums);
    }
  }

  template <class Sums>
  __device__ __forceinline__ void put(const Sums* sums, int first, float& zero_if_finite) {
#pragma unroll
    for (int i = 0; i < kTiles * kWidth / 2; ++i) {
      const int tile = i / (kWidth / 2), own = i % (kWidth / 2);
      const int row = 16 * tile + lane() / 4 + 8 * Sums::half(own), col = Sums::col(own);
      (kByRows ? values_[col][row] : values_[row][col]) = sums[tile].values[first / 2 + own];
      zero_if_finite += 0 * sums[tile].values[first / 2 + own];
    }
  }

  /// Undoes the rows' scales, and computes again the rare sums that the tensor cores cannot give.
  template <class Product>
  __device__ __forceinline__ void repair(const Product& product, typename Product::Part part, Window window) {
    const RowRange* const of_fast = (kByRows ? product.left_ranges : product.right_ranges);
    const RowRange* const of_slow = (kByRows ? product.right_ranges : product.left_ranges);
    unsigned spoilt = 0;
#pragma unroll
    for (int i = 0; i < kLinesEach; ++i) {
      const int line = first_line() + i, fast = window.fast + place(), slow = window.slow + line;
      float& sum = values_[line][place()];
      bool is_spoilt = !(fabsf(sum) < INFINITY);
      if constexpr (Product::kFormat == Format::split_f16) {
        const RowRange one = of_fast[long(part.layer) * window.fast_end + min(fast, window.fast_end - 1)];
        const RowRange other = of_slow[long(part.layer) * window.slow_end + min(slow, window.slow_end - 1)];
        is_spoilt = one.spoils(sum, other);
        sum = one.unscaled(sum, other);
      }
      spoilt |= unsigned{is_spoilt && fast < window.fast_end && slow < window.slow_end} << i;
    }
    while (const unsigned lanes = __ballot_sync(~0u, spoilt != 0)) {
      const int owner = __ffs(lanes) - 1, line = first_line(owner) + __ffs(shuffle(spoilt, owner)) - 1;
      const int fast = window.fast + owner % kFast, slow = window.slow + line;
      const float sum = product.plain_sum(part, kByRows ? fast : slow, kByRows ? slow : fast);
      if (lane() == owner) values_[line][place()] = sum, spoilt &= spoilt - 1;
    }
  }

  /// The padding keeps `put` free of bank conflicts.
  alignas(16) float values_[kSlow][kFast + (kByRows ? 4 : 8)];
};

}  // namespace hone::tile

#endif
