// Which of a formula's values are worth a place in memory or a reduction across threads. All others are inlined.
#pragma once

#include "formula/formula.hpp"
#include "generator/scatter.hpp"

namespace hone {

/// The formula's assignments, simplified, without those that no output needs.
std::vector<Assignment> needed_assignments(const Formula& formula);

/// Whether the x of an `x - max(x)` or `x - mean(x)` may hold a division by something that varies.
bool may_centre_a_quotient(const Formula& formula);

std::vector<Assignment> with_pointwise_inlined(std::vector<Assignment> assignments);

/// How the only line that reads a product can scatter its results, if it interleaves them.
std::optional<Scatter> scatter_in(const Assignment& product, std::vector<Assignment>& assignments);

/// Such a line stays in memory, where inlining it would leave the product with none that can.
std::vector<Assignment> with_scatters_kept(std::vector<Assignment> assignments);

/// What lies between two products stays in memory if the formula rounds it to 16 bits, and in that type. The first
/// product's epilogue then writes what the second can load as it is.
std::vector<Assignment> with_rounded_operands_kept(std::vector<Assignment> assignments);

/// Leaves the outputs, the scans and the reductions that threads share, and what would cost too much to compute again.
/// With `isolates_products`, a product goes only into element-wise work that has no other, and can be its epilogue.
std::vector<Assignment> inlined(std::vector<Assignment> assignments, bool isolates_products);

/// Whether one thread does the whole of an assignment's reduction, as for a window or a product.
bool is_serial_reduction(const Assignment& assignment);

/// The assignment that makes the only read of a tensor, and that read; or null.
std::pair<Assignment*, Term> sole_read(const std::string& tensor, std::vector<Assignment>& assignments);

/// The distinct elements of a tensor that the assignments read.
Terms reads_of(const std::string& tensor, const std::vector<Assignment>& assignments);

}  // namespace hone
