// The shape of a row-major tensor, from the offset at which it is accessed.
#pragma once

#include "formula/polynomial.hpp"

namespace hone {

struct AccessedShape {
  Terms extents;
  /// The access reaches every element.
  bool is_dense = true;
  /// Each of the `open` indices that it has, and the extent that it must have here.
  std::vector<std::pair<Term, Term>> needed;
};

/// Nothing unless the offset is shown to lie within it. An `open` index has whatever extent the strides leave it.
std::optional<AccessedShape> shape_behind(Polynomial offset, const Terms& open);

}  // namespace hone
