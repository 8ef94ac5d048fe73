// A softmax between two products, which one pass can compute without storing its scores.
#pragma once

#include "formula/formula.hpp"
#include "generator/product.hpp"

namespace hone {

/// Where a product's weights are a softmax of another's results, they become one term that holds the scores. Only
/// `attention_in` understands it. The element-wise lines must have been inlined.
std::vector<Assignment> with_softmaxes_in_products(std::vector<Assignment> assignments);

bool has_softmax(const Fusion& fusion);

struct Attention {
  /// The second product, whose depth is the key.
  Product outer;
  Terms layers;
  /// Those of `layers` on which the keys and values depend.
  Terms key_layers;
  Term query;
  Term key;
  /// What the first product sums over, and its factors.
  Terms depth;
  Term of_query;
  Term of_key;
  /// In terms of `dot`, which stands for the first product.
  Term score;
  Term dot;
  /// A query sees only the keys from `begin` to before `end`, neither of which falls as the query grows.
  Term begin;
  Term end;
  /// A query that sees no key gets zeros, and not NaN.
  bool is_safe = false;
};

/// Of the rows that could be the queries, it takes the longest at those sizes.
std::optional<Attention> attention_in(const Fusion& fusion, const Scope& sizes);

/// The number by which `score` multiplies `dot`, if it does no more.
std::optional<Term> scale_in(const Term& score, const Term& dot);

}  // namespace hone
