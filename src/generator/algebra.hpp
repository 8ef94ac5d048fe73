// Rules that leave a formula's real values as they are, and save arithmetic. They change its roundings, and where
// infinities meet, so their kernels are rivals for the judge to check.
#pragma once

#include "formula/formula.hpp"

namespace hone {

/// Where a product's only reader sums it, one operand is summed first: `sum(j: sum(k: a[i, k] * b[k, j]))` becomes
/// `sum(k: a[i, k] * sum(j: b[k, j]))`. The reader may also scale it and add to it.
std::vector<Assignment> with_sums_before_products(std::vector<Assignment> assignments);

/// A sum with a diagonal or one-hot factor is its only term: `sum(k: (k == i ? a[i] : 0) * b[k, j])` is `a[i] * b[i, j]`.
std::vector<Assignment> with_single_terms_picked(std::vector<Assignment> assignments);

}  // namespace hone
