// Reductions of a product's results that start in its epilogue. That reduces *runs* of up to 16 neighbouring results: a
// pooling window, or a chunk of a longer row, whose results a later launch merges.
#pragma once

#include "formula/formula.hpp"

namespace hone {

struct ReducedProduct {
  /// The product's line.
  std::string name;
  /// It is computed over these indices in place of its own, which have the values `subscripts` there.
  Terms indices;
  Terms subscripts;
  /// The one of `indices` that goes along a run.
  Term run;
  /// The lines that reduce a run each. They follow the product's.
  Strings lines;
};

/// Adds those lines, and leaves the merging to the lines that had the reductions. The element-wise lines must have been
/// inlined.
std::vector<ReducedProduct> reduce_in_epilogues(std::vector<Assignment>& assignments, const Scope& sizes);

}  // namespace hone
