#include "generator/centred_sum.hpp"

namespace hone {
namespace {

Term squared(const Term& value) { return value * value; }

Term chunk_mean(const Term& total, const Term& length) {
  return labelled(operate(Operation::divide, {total, length}), "chunk_mean");
}

}  // namespace

Term CentredSum::term_in_chunk(const Term& first, const Term& length) const {
  if (!is_exponential) return squared(value - chunk_mean(first, length));
  const Term finite = chosen(operate(Operation::equal, {first, real_constant(-infinity())}), 0, first);
  return function_of("exp", {value - labelled(finite, "centre")});
}

Term CentredSum::share(const Term& own, const Term& first, const Term& length) const {
  if (is_exponential) return own * function_of("exp", {first - centre});
  return own + chosen(is_below(0, length), length * squared(chunk_mean(first, length) - centre), 0);
}

std::optional<CentredSum> centred_sum(const std::string& reducer, const Term& term, const Terms& along) {
  const bool is_exponential = term.is(Operation::call) && term->name == "exp";
  const bool is_square = term.is(Operation::multiply) && term[0] == term[1] && term->kind == ValueKind::real;
  if (reducer != "sum" || !(is_exponential || is_square) || !term[0].is(Operation::subtract) ||
      depends_on_any(term[0][1], along))
    return std::nullopt;
  return CentredSum{term[0][0], term[0][1], is_exponential};
}

}  // namespace hone
