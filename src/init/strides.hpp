// The shape of a row-major tensor, from the offset at which it is accessed.
#pragma once

#include <map>

#include "formula/polynomial.hpp"

namespace hone {

struct AccessedShape {
  Terms extents;
  /// The access reaches every element.
  bool is_dense = true;
  /// For each dimension of which it uses only the start, as with a leading dimension: its place, and that count.
  std::map<std::size_t, Term> used;
  /// Each of the `open` indices that it has, and the extent that it must have here.
  std::vector<std::pair<Term, Term>> needed;
};

/// Nothing unless the offset is shown to lie within it. An `open` index has whatever extent the strides leave it.
std::optional<AccessedShape> shape_behind(Polynomial offset, const Terms& open);

}  // namespace hone
