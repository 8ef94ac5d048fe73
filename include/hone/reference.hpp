// What a portable reference or a `generate` file often needs. It builds for the CPU and for a GPU.
#ifndef HONE_REFERENCE_HPP
#define HONE_REFERENCE_HPP

namespace hone {

/// A tensor of 4-bit numbers, two to a byte and the first in its low half.
template <int kSignBit>
struct Nibbles {
  const unsigned char* bytes;

  /// From a tensor as hone passes it.
  template <class Tensor>
  Nibbles(Tensor tensor) : bytes(tensor) {}

  int operator[](long i) const { return ((bytes[i / 2] >> i % 2 * 4 & 15) ^ kSignBit) - kSignBit; }
};

using i4s = Nibbles<8>;
using u4s = Nibbles<0>;

/// The indices from `first` on that are below `end`, of which a work item takes a few.
struct Indices {
  long first, end;

  bool has(int i) const { return first + i < end; }

  /// Past the end, the last one again.
  long operator[](int i) const { return has(i) ? first + i : end - 1; }
};

/// A work item's 16 x 4 elements of a matrix product, in which each value that is read serves several sums. It calls
/// `finish(row, col, the sum over p < depth of left(row, p) * right(col, p))`. On a GPU it is fastest if neighbouring
/// work items have neighbouring `cols`, and `right` lies along them.
template <class Left, class Right, class Finish>
void dot_products(Indices rows, Indices cols, long depth, Left left, Right right, Finish finish) {
  constexpr int kRows = 16, kCols = 4;
  if (!rows.has(0) || !cols.has(0)) return;
  decltype(left(0, 0) * right(0, 0)) sums[kRows][kCols] = {}, rights[kCols];
  for (long p = 0; p < depth; ++p) {
    for (int j = 0; j < kCols; ++j) rights[j] = right(cols[j], p);
    for (int i = 0; i < kRows; ++i) {
      const auto from_left = left(rows[i], p);
      for (int j = 0; j < kCols; ++j) sums[i][j] += from_left * rights[j];
    }
  }
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kCols; ++j) {
      if (rows.has(i) && cols.has(j)) finish(rows[i], cols[j], sums[i][j]);
    }
  }
}

/// The number at `place` in a random sequence, between 0 and 1.
inline double random_fraction(unsigned long seed, long place) {
  unsigned long bits = seed + place * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return (static_cast<double>(bits >> 24) + 0.5) * 0x1p-40;
}

/// The same as a whole number below `count`.
inline int random_below(unsigned long seed, long place, long count) {
  return static_cast<int>(random_fraction(seed, place) * static_cast<double>(count));
}

/// Where a scattering of `count` things puts one of them. No two get the same place.
inline int scattered(unsigned long seed, long thing, int count) {
  constexpr long kPrimes[] = {2654435761, 2246822519, 3266489917, 4294967291};
  return static_cast<int>((thing * kPrimes[random_below(seed, 0, 4)] + random_below(seed, 1, count)) % count);
}

}  // namespace hone

#endif
