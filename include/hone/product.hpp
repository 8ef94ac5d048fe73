// Matrix products and convolutions in generated CPU kernels. The caller says how to compute a line of each operand, and
// what to do with a line of sums, so any layout, window and element-wise work fits around one register-tiled GEMM.
#ifndef HONE_PRODUCT_HPP
#define HONE_PRODUCT_HPP

#include <hone/depth_range.hpp>
#include <hone/loops.hpp>

namespace hone {

/// `fill(batch, row, begin, end, line)` puts a row's columns from `begin` up to `end` into `line`.
template <class Fill>
struct ByRows {
  Fill fill;

  template <class Real>
  void pack(Real* block, long stride, long batch, Run rows, Run columns) const {
    for (long row = rows.begin; row < rows.end; ++row, block += stride)
      fill(batch, row, columns.begin, columns.end, block);
  }
};

/// The same with rows and columns exchanged, for an operand that lies that way in memory.
template <class Fill>
struct ByColumns {
  Fill fill;

  template <class Real>
  void pack(Real* block, long stride, long batch, Run rows, Run columns) const {
    constexpr int kAtOnce = 8;
    const long height = rows.end - rows.begin;
    Real* const lines = row_buffer<Real, -1>(kAtOnce * height);
    for (long first = columns.begin; first < columns.end; first += kAtOnce, block += kAtOnce) {
      const long count = math::minimum(columns.end - first, kAtOnce);
      for (long i = 0; i < count; ++i) fill(batch, first + i, rows.begin, rows.end, lines + i * height);
      for (long row = 0; row < height; ++row) {
        HONE_UNROLL
        for (long i = 0; i < kAtOnce; ++i) block[row * stride + i] = lines[math::minimum(i, count - 1) * height + row];
      }
    }
  }
};

template <class Fill>
ByRows(Fill) -> ByRows<Fill>;
template <class Fill>
ByColumns(Fill) -> ByColumns<Fill>;

/// The sums that fill three quarters of the vector registers.
template <class Real>
struct RegisterTile {
#if defined(__AVX512F__)
  static constexpr long kBytes = 64, kVectors = 4;
#elif defined(__AVX__)
  static constexpr long kBytes = 32, kVectors = 2;
#elif defined(__aarch64__)
  static constexpr long kBytes = 16, kVectors = 4;
#else
  static constexpr long kBytes = 16, kVectors = 2;
#endif
  static constexpr long kRows = 6, kLanes = kBytes / sizeof(Real), kColumns = kVectors * kLanes;
  using Vector [[gnu::vector_size(kBytes), gnu::may_alias]] = Real;

  /// Stores a tile of `a` times `b` in `c`, or adds it. Rows of `b` and `c` are aligned, and lie `stride` apart.
  static void multiply(Real* c, const Real* a, long a_stride, const Real* b, long stride, long depth, bool adds) {
    Vector sums[kRows][kVectors] = {};
    for (long p = 0; p < depth; ++p, b += stride) {
      HONE_UNROLL
      for (long r = 0; r < kRows; ++r) {
        HONE_UNROLL
        for (long v = 0; v < kVectors; ++v) sums[r][v] += a[r * a_stride + p] * reinterpret_cast<const Vector*>(b)[v];
      }
    }
    HONE_UNROLL
    for (long r = 0; r < kRows; ++r) {
      auto* const row = reinterpret_cast<Vector*>(c + r * stride);
      HONE_UNROLL
      for (long v = 0; v < kVectors; ++v) row[v] = adds ? row[v] + sums[r][v] : sums[r][v];
    }
  }
};

/// A length in equal parts, each of at most about `longest`, and a multiple of `step`.
struct Parts {
  long length, size, count;

  Parts(long whole, long longest, long step)
      : length(whole),
        size(step * math::maximum(up(up(whole, math::maximum(up(whole, longest), 1)), step), 1)),
        count(up(whole, size)) {}

  Run operator[](long part) const { return {part, part * size, math::minimum(part * size + size, length)}; }
  static long up(long a, long b) { return (a + b - 1) / b; }
};

/// For each of `batches`, multiplies `a`, of m x k, and `b`, of k x n. Each thread takes blocks of about
/// `kHeight` x `kWidth` sums through all of k, and then calls `finish(batch, row, begin, end, sums)` for their rows.
/// It may leave out the terms that are not within `needed_depth(corners)`.
template <class Real, long kHeight, long kWidth, long kDepth, class A, class B, class Finish, class Needed = WholeDepth>
void multiply_in_blocks(long batches, long m, long n, long k, A a, B b, Finish finish, Needed needed_depth = {}) {
  using Tile = RegisterTile<Real>;
  const Parts down(m, kHeight, Tile::kRows), across(n, kWidth, Tile::kColumns), slabs(k, kDepth, 1);
  // The padding spreads a column over the cache's sets, and `ByColumns` may write into it.
  const long stride = across.size + (Tile::kLanes < 8 ? 8 : Tile::kLanes);
  constexpr long kStrideOfA = kDepth + 16;
  const long room = (down.size + slabs.size) * stride + down.size * kStrideOfA;
#pragma omp parallel if (batches * m * n > 65536 / (k + 1))
  {
    Real* c_block = row_buffer<Real, 0>(room + Tile::kLanes);
    const unsigned long unaligned = -reinterpret_cast<unsigned long>(c_block) % Tile::kBytes / sizeof(Real);
    c_block += unaligned;
    Real* const b_block = c_block + down.size * stride;
    Real* const a_block = b_block + slabs.size * stride;
    // A ragged tile also multiplies what lies beyond the operands, which must not be subnormal, as that is slow.
    __builtin_memset(b_block, 0, (c_block + room - b_block) * sizeof(Real));
#pragma omp for schedule(dynamic)
    for (long block = 0; block < batches * across.count * down.count; ++block) {
      const long batch = block / (across.count * down.count);
      const Run rows = down[block % down.count], columns = across[block / down.count % across.count];
      const DepthRange needed = needed_depth(Corners{rows.begin, rows.end - 1, columns.begin, columns.end - 1});
      const long first = math::maximum(needed.begin, 0), last = math::minimum(needed.end, k);
      // A block with no terms takes one empty slab, which stores its zeros.
      for (long depth = first; depth == first || depth < last; depth += slabs.size) {
        const Run depths = {0, depth, math::maximum(math::minimum(depth + slabs.size, last), depth)};
        if (first < last) a.pack(a_block, kStrideOfA, batch, rows, depths);
        if (first < last) b.pack(b_block, stride, batch, depths, columns);
        for (long j = 0; j < columns.end - columns.begin; j += Tile::kColumns) {
          for (long i = 0; i < rows.end - rows.begin; i += Tile::kRows)
            Tile::multiply(c_block + i * stride + j, a_block + i * kStrideOfA, kStrideOfA, b_block + j, stride,
                           depths.end - depths.begin, depth > first);
        }
      }
      for (long row = rows.begin; row < rows.end; ++row)
        finish(batch, row, columns.begin, columns.end, c_block + (row - rows.begin) * stride);
    }
  }
}

}  // namespace hone

#endif
