#include "generator/key_bounds.hpp"

#include <algorithm>
#include <array>

#include "formula/simplify.hpp"

namespace hone {
namespace {

/// A score that is this low leaves its key no weight beside an ordinary one.
constexpr double kMaskingScore = -1e30;

Term as_logic(const Term& condition);

Term both(const Term& a, const Term& b) { return simplified(operate(Operation::logical_and, {a, b})); }
Term either(const Term& a, const Term& b) { return simplified(operate(Operation::logical_or, {a, b})); }
Term negated(const Term& condition) { return simplified(operate(Operation::logical_not, {condition})); }

/// Looks into its left side, as in `tril(ones) == 0` or `abs(i - j) > window`.
Term comparison_as_logic(const Term& comparison) {
  const Term& left = comparison[0];
  const Term& right = comparison[1];
  const auto compared = [&](const Term& part) { return as_logic(operate(comparison->operation, {part, right})); };
  const bool is_order = !comparison.is(Operation::equal) && !comparison.is(Operation::unequal);
  if (left->kind == ValueKind::boolean && right == 0 && !is_order)
    return comparison.is(Operation::equal) ? negated(left) : left;
  if (left.is(Operation::constant) && right.is(Operation::constant)) {
    const std::partial_ordering order = to_real(left->constant) <=> to_real(right->constant);
    if (order == std::partial_ordering::unordered) return comparison;
    return simplified(operate(comparison->operation, {int{std::is_gt(order)}, int{std::is_lt(order)}}));
  }
  if (left.is(Operation::choose)) {
    const std::array sides = {compared(left[1]), compared(left[2])};
    if (sides[1].whole_constant())
      return sides[1].whole_constant() == 0 ? both(left[0], sides[0]) : either(negated(left[0]), sides[0]);
    if (sides[0].whole_constant())
      return sides[0].whole_constant() == 0 ? both(negated(left[0]), sides[1]) : either(left[0], sides[1]);
  }
  if (is_order && left->kind == ValueKind::integer && (left.is(Operation::max) || left.is(Operation::min))) {
    const bool is_above = comparison.is(Operation::greater) || comparison.is(Operation::at_least);
    return (is_above == left.is(Operation::max) ? either : both)(compared(left[0]), compared(left[1]));
  }
  return comparison;
}

/// As `&&`, `||` and `!` of plain comparisons, however the mask was spelled.
Term as_logic(const Term& condition) {
  return rewritten(condition, [](const Term& part) {
    if (part->operands.size() != 2) return part;
    if (part->operation >= Operation::equal && part->operation <= Operation::at_least) return comparison_as_logic(part);
    if (part[0]->kind != ValueKind::boolean || part[1]->kind != ValueKind::boolean) return part;
    if (part.is(Operation::bit_and) || part.is(Operation::multiply)) return both(part[0], part[1]);
    return part.is(Operation::bit_or) ? either(part[0], part[1]) : part;
  });
}

/// A masking score that is multiplied or divided by it still masks.
bool is_mild_scale(const Term& factor) {
  if (factor.is(Operation::constant)) return to_real(factor->constant) > 1e-9 && to_real(factor->constant) < 1e9;
  return factor.is(Operation::call) && factor->name == "sqrt" && factor[0].is(Operation::convert) &&
         factor[0][0].is_size() && factor[0][0]->span.low >= 1;
}

/// Takes the conditions that bound the keys out of a score.
class MaskFinder {
 public:
  explicit MaskFinder(Attention& attention) : attention_(attention) {
    attention.begin = 0;
    attention.end = attention.key.extent();
  }

  Term without_masks(const Term& score) {
    if (score.is(Operation::add)) {
      const Term first = without_masks(score[0]);
      const Term second = without_masks(score[1]);
      return is_zero(second) ? first : is_zero(first) ? second : first + second;
    }
    if ((score.is(Operation::multiply) || score.is(Operation::divide)) && is_mild_scale(score[1]))
      return operate(score->operation, {without_masks(score[0]), score[1]});
    if (!score.is(Operation::choose) || (!is_masking(score[1]) && !is_masking(score[2]))) return score;
    const bool is_seen_if = is_masking(score[2]);
    const Term& low = score[is_seen_if ? 2 : 1];
    const std::optional<KeyBounds> bounds = bounds_where(as_logic(score[0]), is_seen_if);
    if (!bounds || (to_real(low->constant) > -infinity() && !sees_itself(*bounds))) return score;
    attention_.begin = simplified(operate(Operation::max, {attention_.begin, bounds->begin}));
    attention_.end = simplified(operate(Operation::min, {attention_.end, bounds->end}));
    return bounds->is_exact ? without_masks(score[is_seen_if ? 1 : 2]) : score;
  }

 private:
  struct KeyBounds {
    Term begin;
    Term end;
    /// The condition holds for all keys between them.
    bool is_exact = true;
  };

  static bool is_zero(const Term& term) { return term.is(Operation::constant) && to_real(term->constant) == 0; }
  static bool is_masking(const Term& term) {
    return term.is(Operation::constant) && to_real(term->constant) <= kMaskingScore;
  }
  KeyBounds all_keys() const { return {0, attention_.key.extent()}; }

  /// A finite mask would give a query that sees no key equal weights for all.
  bool sees_itself(const KeyBounds& bounds) const {
    const Term& query = attention_.query;
    const auto holds = [](Operation order, const Term& a, const Term& b) {
      return simplified(as_logic(operate(order, {a, b}))).whole_constant() == 1;
    };
    return bounds.is_exact && holds(Operation::at_most, bounds.begin, query) &&
           holds(Operation::greater, bounds.end, query) &&
           holds(Operation::at_least, attention_.key.extent(), query.extent());
  }

  /// Around the keys at which `condition` has that value.
  std::optional<KeyBounds> bounds_where(const Term& condition, bool value) const {
    if (condition.is(Operation::logical_not)) return bounds_where(condition[0], !value);
    const bool is_and = condition.is(Operation::logical_and);
    if (!is_and && !condition.is(Operation::logical_or)) return bounds_of_comparison(condition, value);
    const std::array sides = {bounds_where(condition[0], value), bounds_where(condition[1], value)};
    if (is_and == value) {
      if (!sides[0] && !sides[1]) return std::nullopt;
      const KeyBounds first = sides[0].value_or(all_keys());
      const KeyBounds second = sides[1].value_or(all_keys());
      return KeyBounds{operate(Operation::max, {first.begin, second.begin}),
                       operate(Operation::min, {first.end, second.end}),
                       sides[0] && sides[1] && first.is_exact && second.is_exact};
    }
    // One side may be a switch, such as whether the attention is causal.
    for (const std::size_t side : {0, 1}) {
      const std::optional<KeyBounds>& other = sides[1 - side];
      if (!other || depends_on_any(condition[side], {attention_.key, attention_.query})) continue;
      const auto unless_switched = [&](const Term& wide, const Term& bound) {
        return chosen(condition[side], value ? wide : bound, value ? bound : wide);
      };
      return KeyBounds{unless_switched(0, other->begin), unless_switched(all_keys().end, other->end), other->is_exact};
    }
    if (!sides[0] || !sides[1]) return std::nullopt;
    return KeyBounds{operate(Operation::min, {sides[0]->begin, sides[1]->begin}),
                     operate(Operation::max, {sides[0]->end, sides[1]->end}), false};
  }

  std::optional<KeyBounds> bounds_of_comparison(const Term& condition, bool value) const {
    if (const std::optional<std::int64_t> constant = condition.whole_constant())
      return (*constant != 0) == value ? std::optional(all_keys()) : std::nullopt;
    const std::vector<Polynomial> facts = facts_of({condition});
    if (facts.empty()) return std::nullopt;
    const Term margin = (value ? facts[0] : Polynomial(-1) - facts[0]).term();
    const std::optional<std::int64_t> slope = stride_of(margin, attention_.key).value_or(margin).whole_constant();
    const std::optional<std::int64_t> drift = stride_of(margin, attention_.query).value_or(margin).whole_constant();
    if ((slope != 1 && slope != -1) || !drift || *drift * *slope > 0) return std::nullopt;
    const Polynomial rest = Polynomial(margin) - *slope * attention_.key;
    return slope == 1 ? KeyBounds{(Polynomial() - rest).term(), all_keys().end} : KeyBounds{0, (rest + 1).term()};
  }

  Attention& attention_;
};

}  // namespace

void take_key_bounds(Attention& attention) { attention.score = MaskFinder(attention).without_masks(attention.score); }

}  // namespace hone
