#include "generator/product.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

std::optional<Product> as_product(const Term& sum, const Terms& indices) {
  if (sum->name != "sum" || sum->kind != ValueKind::real) return std::nullopt;
  for (auto column = indices.rbegin(); column != indices.rend(); ++column) {
    std::optional<Term> sides[2];
    for (const Term& factor : factors_of(body_of(sum))) {
      std::optional<Term>& side = sides[factor.depends_on(*column) ? 1 : 0];
      side = side ? *side * factor : factor;
    }
    if (!sides[0] || !sides[1]) continue;
    Product product{.sum = sum, .left = *sides[0], .right = *sides[1], .depth = indices_of(sum)};
    for (const Term& index : indices) {
      const bool is_left = product.left.depends_on(index);
      (is_left == product.right.depends_on(index) ? product.batch
       : is_left                                  ? product.rows
                                                  : product.columns)
          .push_back(index);
    }
    if (!product.rows.empty() && depends_on_any(product.left, product.depth) &&
        depends_on_any(product.right, product.depth))
      return product;
  }
  return std::nullopt;
}

/// Without those inside another reduction.
std::vector<Product> products_in(const Terms& terms, const Terms& indices) {
  const Terms sums = parts_of(terms, Operation::reduction);
  Terms serial;
  for (const Term& sum : sums) append(serial, indices_of(sum));
  std::vector<Product> products;
  for (const Term& sum : sums) {
    const std::optional<Product> product = depends_on_any(sum, serial) ? std::nullopt : as_product(sum, indices);
    if (product) products.push_back(*product);
  }
  return products;
}

}  // namespace

Terms factors_of(const Term& term) {
  if (!term.is(Operation::multiply)) return {term};
  Terms factors = factors_of(term[0]);
  append(factors, factors_of(term[1]));
  return factors;
}

bool has_product(const Term& value, const Terms& indices) {
  // The groups of a convolution show only once its channels are split.
  Terms terms = {value};
  const Terms split = split_indices(
      indices, [&] { return terms; },
      [&](const Term& index, const Term& parts) { terms[0] = simplified(substituted(terms[0], {index}, {parts})); });
  return !products_in(terms, split).empty();
}

std::optional<Product> product_in(const Fusion& fusion) {
  const std::vector<Product> products = products_in(fusion.terms(), fusion.columns);
  return fusion.is_pointwise() && products.size() == 1 ? std::optional(products[0]) : std::nullopt;
}

bool is_masked(const Term& term) { return term.is(Operation::choose) && (term[2] == 0 || term[2] == real_constant(0)); }

Terms conjuncts_of(const Term& condition) {
  if (!condition.is(Operation::logical_and)) return {condition};
  Terms conjuncts = conjuncts_of(condition[0]);
  append(conjuncts, conjuncts_of(condition[1]));
  return conjuncts;
}

Term conjunction_of(const Terms& conditions) {
  Term all = conditions[0];
  for (std::size_t i = 1; i < conditions.size(); ++i) all = operate(Operation::logical_and, {all, conditions[i]});
  return all;
}

std::vector<Polynomial> facts_of(const Terms& conditions) {
  std::vector<Polynomial> facts;
  for (const Term& one : conditions) {
    if (one->operands.size() != 2 || one[0]->kind != ValueKind::integer) continue;
    if (one.is(Operation::at_least) || one.is(Operation::greater))
      facts.push_back(Polynomial(one[0]) - one[1] - int{one.is(Operation::greater)});
    if (one.is(Operation::at_most) || one.is(Operation::less))
      facts.push_back(Polynomial(one[1]) - one[0] - int{one.is(Operation::less)});
  }
  return facts;
}

bool is_regular(const Term& read) {
  return std::ranges::none_of(parts_of({read}), [](const Term& part) {
    return part->varies &&
           (part.is(Operation::floor_divide) || part.is(Operation::remainder) || part.is(Operation::clamp));
  });
}

Term count_of_all(const Terms& indices) { return simplified(product_of(extents_of(indices))); }

Terms merge_indices(Fusion& work, const Terms& indices) {
  work.columns = {index_variable("i#" + (indices.empty() ? "" : indices[0]->name), count_of_all(indices))};
  Terms values = subscripts_at(work.columns[0], extents_of(indices));
  work.transform([&](const Term& term) { return simplified(substituted(term, indices, values)); });
  work = with_split_indices(work, indices);
  return work.columns;
}

bool is_contiguous_along(const Term& operand, const Terms& indices) {
  const auto last =
      std::ranges::find_if(indices.rbegin(), indices.rend(), [](const Term& one) { return one.extent() != 1; });
  return last != indices.rend() &&
         std::ranges::any_of(parts_of({operand}, Operation::subscript),
                             [&](const Term& read) { return stride_of(read[0], *last) == Term(1); });
}

bool Product::has_windows() const {
  return std::ranges::count_if(depth, [](const Term& index) { return index.extent() != 1; }) > 1;
}

}  // namespace hone
