#include "generator/needed_depth.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

/// What is not negative wherever a `choose` takes its first branch, or its second.
std::vector<Polynomial> facts_of_branch(const Term& choice, bool is_first) {
  const Terms conditions = conjuncts_of(choice[0]);
  std::vector<Polynomial> facts = facts_of(conditions);
  if (is_first) return facts;
  return conditions.size() == 1 && facts.size() == 1 ? std::vector{Polynomial(-1) - facts[0]}
                                                     : std::vector<Polynomial>();
}

/// What is not negative wherever a term of the sum counts.
std::vector<Polynomial> facts_of_terms(const Fusion& fusion, const Product& product) {
  std::vector<Polynomial> facts;
  for (Term factor : factors_of(body_of(product.sum))) {
    while (factor.is(Operation::choose) && (factor[1] == real_constant(0) || factor[2] == real_constant(0))) {
      const bool is_first = factor[2] == real_constant(0);
      append(facts, facts_of_branch(factor, is_first));
      factor = Term(factor[is_first ? 1 : 2]);
    }
  }
  const auto has_sum = [&](const Term& term) { return contains(parts_of({term}), product.sum); };
  for (const Term& choice : parts_of(fusion.terms(), Operation::choose)) {
    const auto has_sum_elsewhere = [&](const Term& term) {
      return has_sum(substituted(term, {choice}, {real_constant(0)}));
    };
    if (!has_sum(choice[0]) && has_sum(choice[1]) != has_sum(choice[2]) &&
        std::ranges::none_of(fusion.terms(), has_sum_elsewhere))
      append(facts, facts_of_branch(choice, has_sum(choice[1])));
  }
  return facts;
}

}  // namespace

std::string declare_needed_depth(CodeBlock& body, const Fusion& fusion, const Product& product, bool is_swapped) {
  if (product.rows.size() != 1 || product.columns.size() != 1 || product.depth.size() != 1) return "";
  const Term& depth = product.depth[0];
  const Terms sides = {product.rows[0], product.columns[0]};
  Terms corners;
  for (const char* name : {"top#", "bottom#", "left#", "right#"}) corners.push_back(index_variable(name, 1L << 40));
  if (is_swapped) std::ranges::rotate(corners, corners.begin() + 2);
  Term begin = 0;
  Term end = depth.extent();
  bool skips = false;
  for (const Polynomial& fact : facts_of_terms(fusion, product)) {
    const auto slope_of = [&](const Term& index) { return fact.divided_by_atom(index).first.constant().value_or(0); };
    Polynomial rest = fact - slope_of(depth) * depth;
    Term at_best_corner = 0;
    for (std::size_t side = 0; side < sides.size(); ++side) {
      const std::int64_t slope = slope_of(sides[side]);
      rest = rest - slope * sides[side];
      if (slope != 0) at_best_corner = at_best_corner + slope * corners[2 * side + (slope > 0 ? 1 : 0)];
    }
    if (!rest.term().is_size() || at_best_corner == 0) continue;
    const Term most = (rest + at_best_corner).term();
    const std::int64_t slope = slope_of(depth);
    if (slope > 0) begin = operate(Operation::max, {begin, quotient_up(Term(0) - most, slope)});
    if (slope < 0) end = operate(Operation::min, {end, quotient_of(most, -slope) + 1});
    if (slope == 0) end = chosen(is_below(most, 0), 0, end);
    skips = true;
  }
  if (!skips) return "";
  const std::string name = body.claim("needed_depth");
  CodeBlock function = body.inner();
  const std::string tile = function.claim("corners");
  for (const Term& corner : corners) function.declare(corner, tile + '.' + stem_of(corner->name));
  const Strings ends = {function.code(simplified(begin)), function.code(simplified(end))};
  function.line("return hone::DepthRange{{{}}};", join(ends));
  body.nest(fmt::format("const auto {} = [=](hone::Corners {})", name, tile), function, ";");
  return name;
}

}  // namespace hone
