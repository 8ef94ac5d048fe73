// Sums that are matrix products in some order of their indices, as a convolution is.
#pragma once

#include "formula/polynomial.hpp"
#include "generator/fusion.hpp"

namespace hone {

/// `sum` is that of `left * right` over `depth`. `left` depends on none of `columns`, and `right` on none of `rows`.
struct Product {
  Term sum;
  Term left;
  Term right;
  Terms batch;
  Terms rows;
  Terms columns;
  Terms depth;

  /// Whether it sums over several indices, as a convolution does.
  bool has_windows() const;
};

/// Whether a value, whose free indices are those, holds such a sum.
bool has_product(const Term& value, const Terms& indices);

/// The only one of an element-wise fusion. The last of the fusion's indices is among its columns, if it can be.
std::optional<Product> product_in(const Fusion& fusion);

/// The factors of a term that is no multiplication are the term itself.
Terms factors_of(const Term& term);

/// Whether it is `condition ? value : 0`.
bool is_masked(const Term& term);

/// What `&&` joins, and the reverse.
Terms conjuncts_of(const Term& condition);
Term conjunction_of(const Terms& conditions);

/// For each that compares integers, what is not negative where it holds.
std::vector<Polynomial> facts_of(const Terms& conditions);

/// Whether no subscript of a read divides or clamps an index.
bool is_regular(const Term& read);

Term count_of_all(const Terms& indices);

/// Gives `work` the fewest indices that can stand for those, and returns them.
Terms merge_indices(Fusion& work, const Terms& indices);

/// Whether the elements that an operand reads lie side by side along the last of those indices.
bool is_contiguous_along(const Term& operand, const Terms& indices);

}  // namespace hone
