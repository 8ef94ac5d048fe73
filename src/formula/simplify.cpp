#include "formula/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/random.hpp"

namespace hone {
namespace {

/// Each step of a proof multiplies coefficients, which must stay far from overflowing.
constexpr double kLargestCoefficient = 0x1p60;
constexpr int kMostProofSteps = 300;
constexpr std::size_t kMostAnswers = 100000;

/// `numerator / denominator` is a lower or an upper bound. The denominator is positive.
struct RationalBound {
  Polynomial numerator;
  Polynomial denominator = 1;
};

double largest_coefficient(const Polynomial& polynomial) {
  double largest = 0;
  for (const auto& summand : polynomial.summands()) largest += std::abs(static_cast<double>(summand.second));
  return largest;
}

/// From the atoms' own bounds alone, and only if those are small enough to be exact.
double lower_bound_of(const Polynomial& polynomial) {
  double bound = 0;
  for (const auto& [monomial, coefficient] : polynomial.summands()) {
    auto product = static_cast<double>(coefficient);
    for (const Term& atom : monomial) {
      if (atom->span.low < 0) return -1;
      product *= coefficient > 0 ? atom->span.low : atom->span.high;
    }
    if (std::abs(product) > 0x1p44) return -1;
    bound += product;
  }
  return bound;
}

/// Replaces the most deeply nested atom by one of its bounds, until only a number is left.
class Prover {
 public:
  bool proves(const Polynomial& value) {
    if (const std::optional<std::int64_t> constant = value.constant()) return *constant >= 0;
    if (lower_bound_of(value) >= 0) return true;
    if (--steps_left_ < 0) return false;
    const Term atom = value.atoms().back();
    const auto [factor, rest] = value.divided_by_atom(atom);
    const bool grows = is_nonnegative(factor);
    if (!grows && !is_nonnegative(Polynomial() - factor)) return false;
    const double size = largest_coefficient(value) + 1;
    for (const auto& [numerator, denominator] : bounds_of(atom, !grows)) {
      if (size * (largest_coefficient(numerator) + largest_coefficient(denominator)) > kLargestCoefficient) continue;
      // A whole number that is above -1 is not negative.
      if (proves(factor * numerator + rest * denominator + denominator - 1)) return true;
    }
    return false;
  }

 private:
  std::vector<RationalBound> bounds_of(const Term& atom, bool are_upper) {
    std::vector<RationalBound> bounds;
    const Terms& operands = atom->operands;
    if (atom.is(Operation::floor_divide) && proves(Polynomial(atom[1]) - 1)) {
      bounds.push_back({are_upper ? Polynomial(atom[0]) : Polynomial(atom[0]) - atom[1] + 1, atom[1]});
    } else if (atom.is(are_upper ? Operation::min : Operation::max)) {
      bounds = {{atom[0]}, {atom[1]}};
    } else if (are_upper && (atom.is_index() || atom.is(Operation::clamp) ||
                             (atom.is(Operation::remainder) && atom[1]->span.low >= 0))) {
      bounds.push_back({Polynomial(operands.back()) - 1});
    }
    const double number = are_upper ? atom->span.high : atom->span.low;
    if (std::abs(number) < 0x1p53) bounds.push_back({static_cast<std::int64_t>(number)});
    return bounds;
  }

  int steps_left_ = kMostProofSteps;
};

bool is_within(const Polynomial& value, const Polynomial& extent) {
  return is_nonnegative(value) && is_nonnegative(extent - value - 1);
}

Term truth(bool value) { return Term({.kind = ValueKind::boolean, .constant = std::int64_t{value ? 1 : 0}}); }

/// `a` as a multiple of `b` and a rest. With a constant divisor, the rest's own constant is below it.
std::pair<Polynomial, Polynomial> without_multiples(const Polynomial& a, const Polynomial& b) {
  auto [whole, rest] = a.divided_by(b);
  const auto own = rest.summands().find({});
  if (const std::optional<std::int64_t> divisor = b.constant(); divisor > 0 && own != rest.summands().end()) {
    const std::int64_t times = own->second / *divisor - (own->second < 0 ? 1 : 0);
    return {whole + times, rest - b * times};
  }
  return {whole, rest};
}

Term simplified_remainder(const Polynomial& a, const Polynomial& b) {
  if (!is_nonnegative(b - 1)) return remainder_of(a.term(), b.term());
  const Polynomial rest = without_multiples(a, b).second;
  if (is_within(rest, b)) return rest.term();
  return remainder_of((is_nonnegative(rest) ? rest : a).term(), b.term());
}

using Facts = std::vector<Polynomial>;

bool follows_from(const Facts& facts, const Polynomial& value) {
  return is_nonnegative(value) ||
         std::ranges::any_of(facts, [&](const Polynomial& fact) { return is_nonnegative(value - fact); });
}

Term simplified_comparison(const Term& term, const Facts& facts) {
  const Polynomial excess = Polynomial(term[0]) - term[1];
  const bool may_be_less = !follows_from(facts, excess);
  const bool may_be_greater = !follows_from(facts, Polynomial() - excess);
  const bool may_be_equal = !follows_from(facts, excess - 1) && !follows_from(facts, Polynomial(-1) - excess);
  const Operation operation = term->operation;
  const auto accepts = [&](std::initializer_list<Operation> some) { return contains(some, operation); };
  const std::pair<bool, bool> cases[] = {
      {may_be_less, accepts({Operation::less, Operation::at_most, Operation::unequal})},
      {may_be_equal, accepts({Operation::equal, Operation::at_most, Operation::at_least})},
      {may_be_greater, accepts({Operation::greater, Operation::at_least, Operation::unequal})}};
  for (const bool outcome : {true, false}) {
    if (std::ranges::none_of(cases, [&](const auto& one) { return one.first && one.second != outcome; }))
      return truth(outcome);
  }
  return term;
}

/// The whole number that a real one is, if it is one by its form.
std::optional<Term> whole_number_in(const Term& real) {
  if (real.is(Operation::convert) && size_of(real->type) == 8 && real[0].is_size()) return real[0];
  const double value = real.is(Operation::constant) ? to_real(real->constant) : 0.5;
  return std::abs(value) < 0x1p31 && value == std::floor(value) ? std::optional<Term>(static_cast<std::int64_t>(value))
                                                                : std::nullopt;
}

/// `i < n / 2` compares real numbers, but is `i < cdiv(n, 2)`.
Term simplified_real_comparison(const Term& term, const Facts& facts) {
  const bool is_order = !term.is(Operation::equal) && !term.is(Operation::unequal);
  if (!is_order || !term[0].is(Operation::convert) || size_of(term[0]->type) != 8 || !term[1].is(Operation::divide))
    return term;
  const std::optional<Term> a = whole_number_in(term[1][0]);
  const std::optional<Term> b = whole_number_in(term[1][1]);
  if (!a || !b || (*b)->span.low < 1) return term;
  const bool rounds_up = term.is(Operation::less) || term.is(Operation::at_least);
  return simplified(operate(term->operation, {term[0][0], rounds_up ? quotient_up(*a, *b) : quotient_of(*a, *b)}),
                    facts);
}

/// `i64(i * 0.5)`, as upsampling by a power of two has it, is `i / 2`.
Term simplified_conversion(const Term& term) {
  Term same = converted(term[0], term->type);
  if (term->kind != ValueKind::integer || !term[0].is(Operation::multiply) || !term[0][1].is(Operation::constant))
    return same;
  Term real = term[0][0];
  if (real.is(Operation::add) && real[1] == real_constant(0)) real = Term(real[0]);
  int exponent = 0;
  const bool halves = std::frexp(to_real(term[0][1]->constant), &exponent) == 0.5 && exponent <= 1 && exponent > -16;
  if (!halves || !real.is(Operation::convert) || size_of(real->type) < 4 || real[0]->kind != ValueKind::integer ||
      real[0]->span.low < 0 || real[0]->span.high > 0x1p24)
    return same;
  return converted(simplified_quotient(real[0], 1 << (1 - exponent)).term(), term->type);
}

Term simplified_logic(const Term& term) {
  for (std::size_t side = 0; side < term->operands.size(); ++side) {
    const std::optional<std::int64_t> value = term[side].whole_constant();
    if (!value) continue;
    if (term.is(Operation::logical_not)) return truth(*value == 0);
    return (*value != 0) == term.is(Operation::logical_or) ? term[side] : term[1 - side];
  }
  return term;
}

Term simplified_integer(const Term& term, const Facts& facts) {
  switch (term->operation) {
    case Operation::negate:
    case Operation::add:
    case Operation::subtract:
    case Operation::multiply:
      return Polynomial(term).term();
    case Operation::floor_divide:
      return simplified_quotient(term[0], term[1]).term();
    case Operation::remainder:
      return simplified_remainder(term[0], term[1]);
    case Operation::clamp:
      if (term[1] == 1) return 0;
      return follows_from(facts, term[0]) && follows_from(facts, Polynomial(term[1]) - term[0] - 1) ? term[0] : term;
    case Operation::min:
    case Operation::max:
      if (is_nonnegative(Polynomial(term[0]) - term[1])) return term[term.is(Operation::max) ? 0 : 1];
      return is_nonnegative(Polynomial(term[1]) - term[0]) ? term[term.is(Operation::max) ? 1 : 0] : term;
    default:
      return term;
  }
}

/// Its operands are simplified already.
Term simplified_node(const Term& term, const Facts& facts) {
  if (term.is(Operation::choose) && term[0].whole_constant()) return term[*term[0].whole_constant() == 0 ? 2 : 1];
  if (term.is(Operation::convert)) return simplified_conversion(term);
  if (term->kind == ValueKind::integer) return simplified_integer(term, facts);
  if (term.is(Operation::logical_not) || term.is(Operation::logical_and) || term.is(Operation::logical_or))
    return simplified_logic(term);
  const bool compares = term->operation >= Operation::equal && term->operation <= Operation::at_least;
  if (!compares) return term;
  return term[0]->kind == ValueKind::real ? simplified_real_comparison(term, facts)
                                          : simplified_comparison(term, facts);
}

}  // namespace

bool is_nonnegative(const Polynomial& value) {
  // Each rival kernel, and each rewriting of a term, asks the same again.
  thread_local std::unordered_map<std::uint64_t, bool> answers;
  std::uint64_t key = 0;
  for (const auto& [monomial, coefficient] : value.summands()) {
    key = combined(key, coefficient);
    for (const Term& atom : monomial) key = combined(key, atom->hash_with_ranges);
  }
  if (const auto found = answers.find(key); found != answers.end()) return found->second;
  const bool is_proved = Prover().proves(value);
  if (answers.size() > kMostAnswers) answers.clear();
  return answers[key] = is_proved;
}

Term simplified(const Term& term, const Facts& facts) {
  return rewritten(term, [&](const Term& part) { return simplified_node(part, facts); });
}

Polynomial simplified_quotient(const Polynomial& a, const Polynomial& b) {
  if (b.constant() != 0 && a.is_multiple_of(b)) return a.divided_by(b).first;
  if (!is_nonnegative(b - 1)) return quotient_of(a.term(), b.term());
  auto [whole, rest] = without_multiples(a, b);
  if (is_within(rest, b)) return whole;
  if (!b.constant() && !is_nonnegative(rest)) std::tie(whole, rest) = std::pair(Polynomial(), a);
  const Term numerator = rest.term();
  if (numerator.is(Operation::floor_divide) && is_nonnegative(Polynomial(numerator[1]) - 1))
    return whole + simplified_quotient(numerator[0], b * numerator[1]);
  return whole + quotient_of(numerator, b.term());
}

std::optional<Polynomial> extreme_of(Polynomial value, const Terms& indices, bool is_greatest) {
  for (const Term& index : indices) {
    const auto [factor, rest] = value.divided_by_atom(index);
    if (factor.term().depends_on(index) || rest.term().depends_on(index)) return std::nullopt;
    const bool grows = is_nonnegative(factor);
    if (!grows && !is_nonnegative(Polynomial() - factor)) return std::nullopt;
    value = grows == is_greatest ? rest + factor * (Polynomial(index.extent()) - 1) : rest;
  }
  return value;
}

double value_at(const Term& size, const Scope& scope) {
  return static_cast<double>(Expression::parse(to_string(size), {}).integer(scope));
}

}  // namespace hone
