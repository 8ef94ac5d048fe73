#include "generator/algebra.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/graph.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

/// `slope * x + offset`.
struct Affine {
  Term slope;
  Term offset;
};

std::optional<Affine> affine_in(const Term& term, const Term& x) {
  if (term == x) return Affine{real_constant(1), real_constant(0)};
  if (!contains(parts_of({term}), x)) return Affine{real_constant(0), term};
  const bool adds = term.is(Operation::add) || term.is(Operation::subtract) || term.is(Operation::negate);
  if (!adds && !term.is(Operation::multiply) && !term.is(Operation::divide)) return std::nullopt;
  Terms slopes;
  Terms offsets;
  int varying = 0;
  for (const Term& operand : term->operands) {
    const std::optional<Affine> part = affine_in(operand, x);
    const bool varies = contains(parts_of({operand}), x);
    const bool is_divisor = term.is(Operation::divide) && !slopes.empty();
    if (!part || (varies && !adds && (is_divisor || ++varying > 1))) return std::nullopt;
    slopes.push_back(adds || varies ? part->slope : operand);
    offsets.push_back(part->offset);
  }
  return Affine{operate(term->operation, slopes), operate(term->operation, offsets)};
}

Assignment sum_of(const std::string& name, Terms outer, const Terms& inner, const Term& body) {
  std::erase_if(outer, [&](const Term& index) { return !body.depends_on(index); });
  return assignment_of(name, outer, simplified(reduction_of("sum", inner, body)));
}

/// The lines that take the place of `reader`, or none if the rule does not apply or saves nothing.
std::vector<Assignment> summed_first(const Assignment& reader, const Assignment& product, const Term& read) {
  const std::optional<Affine> affine = affine_in(body_of(reader.value), read);
  if (!affine) return {};
  const Terms summed = indices_of(reader.value);
  const Term sum = simplified(substituted(product.value, product.indices, read->operands));
  Term inner = real_constant(1);
  Term outer = real_constant(1);
  for (const Term& factor : factors_of(affine->slope * body_of(sum))) {
    Term& side = depends_on_any(factor, summed) ? inner : outer;
    side = side == real_constant(1) ? factor : side * factor;
  }
  const auto is_spared = [&](const Term& index) { return outer.depends_on(index) && !inner.depends_on(index); };
  if (!depends_on_any(inner, summed) || std::ranges::none_of(reader.indices, is_spared)) return {};
  Terms kept = reader.indices;
  append(kept, indices_of(sum));
  const std::string stem = stem_of(reader.name);
  const Assignment first = sum_of(fmt::format("{}_operand#{}", stem, reader.name), kept, summed, inner);
  const Assignment second = sum_of(fmt::format("{}_product#{}", stem, reader.name), reader.indices, indices_of(sum),
                                   outer * first.element(first.indices));
  const Assignment rest =
      sum_of(fmt::format("{}_offset#{}", stem, reader.name), reader.indices, summed, affine->offset);
  Assignment total = reader;
  total.value = second.element(second.indices) + rest.element(rest.indices);
  return {first, second, rest, total};
}

/// The one value of an index at which a factor is not zero.
std::optional<Term> only_place_of(Term factor, const Term& index) {
  while (factor.is(Operation::convert)) factor = Term(factor[0]);
  if (!is_masked(factor) && factor->kind != ValueKind::boolean) return std::nullopt;
  for (const Term& condition : conjuncts_of(is_masked(factor) ? factor[0] : factor)) {
    if (!condition.is(Operation::equal) || condition[0]->kind != ValueKind::integer) continue;
    const auto [slope, rest] = (Polynomial(condition[0]) - condition[1]).divided_by_atom(index);
    if ((slope == 1 || slope == -1) && !rest.term().depends_on(index)) return (Polynomial() - slope * rest).term();
  }
  return std::nullopt;
}

}  // namespace

std::vector<Assignment> with_single_terms_picked(std::vector<Assignment> assignments) {
  for (Assignment& assignment : assignments) {
    const Term sum = assignment.value;
    if (assignment.scan || !sum.is(Operation::reduction) || sum->name != "sum" || indices_of(sum).size() != 1) continue;
    const Term index = indices_of(sum)[0];
    for (const Term& factor : factors_of(body_of(sum))) {
      const std::optional<Term> place = only_place_of(factor, index);
      if (!place || !is_nonnegative(Polynomial(index.extent()) - 1)) continue;
      // Where the place is out of range, the factor is zero at the nearest one.
      assignment.value = simplified(substituted(body_of(sum), {index}, {clamped(*place, index.extent())}));
    }
  }
  return assignments;
}

std::vector<Assignment> with_sums_before_products(std::vector<Assignment> assignments) {
  for (std::size_t i = 0; i < assignments.size(); ++i) {
    const Assignment product = assignments[i];
    if (!is_serial_reduction(product) || product.value->name != "sum" || product.value->kind != ValueKind::real)
      continue;
    const auto [reader, read] = sole_read(product.name, assignments);
    if (reader == nullptr || reader->scan || !reader->value.is(Operation::reduction) || reader->value->name != "sum")
      continue;
    const std::vector<Assignment> lines = summed_first(*reader, product, read);
    if (lines.empty()) continue;
    const auto place = assignments.erase(assignments.begin() + (reader - assignments.data()));
    assignments.insert(place, lines.begin(), lines.end());
  }
  return assignments;
}

}  // namespace hone
