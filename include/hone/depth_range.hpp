// How a generated kernel tells a product, on the CPU or on a GPU, which terms a tile of sums can do without.
#ifndef HONE_DEPTH_RANGE_HPP
#define HONE_DEPTH_RANGE_HPP

#include <hone/math.hpp>

namespace hone {

/// The first and the last row and column of a tile. They may lie beyond the result's own.
struct Corners {
  long top, bottom, left, right;
};

/// The terms from `begin` up to `end`. There are none if `end` is not the larger.
struct DepthRange {
  long begin, end;
};

struct WholeDepth {
  HONE_INLINE DepthRange operator()(Corners /*corners*/) const { return {0, 1L << 62}; }
};

}  // namespace hone

#endif
