#include "generator/attention.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

const std::string kSoftmax = "softmax";
const std::string kSafeSoftmax = "safe_softmax";

/// A score that is this low leaves its key no weight beside an ordinary one.
constexpr double kMaskingScore = -1e30;

bool is_softmax(const Term& term) {
  return term.is(Operation::call) && (term->name == kSoftmax || term->name == kSafeSoftmax);
}

/// Finds the softmax in one product's weights.
class SoftmaxMatcher {
 public:
  SoftmaxMatcher(const std::vector<Assignment>& assignments, Term key)
      : assignments_(assignments), key_(std::move(key)) {}

  std::optional<Term> softmax_in(const Term& weight, const std::string& name = kSoftmax) const {
    if (weight.is(Operation::convert) && weight[0]->kind == ValueKind::real) return softmax_in(weight[0], name);
    if (weight.is(Operation::choose) && weight[1] == real_constant(0)) {
      const std::optional<Term> softmax = softmax_in(weight[2], kSafeSoftmax);
      const Terms reads = parts_of({weight[0]}, Operation::subscript);
      const std::optional<Term> each = reads.size() == 1 ? reduced_in(reads[0], "min") : std::nullopt;
      const bool tests_all = softmax && each && as_condition(weight[0]) == reads[0] &&
                             with_products(as_condition(*each)) == is_minus_infinity((*softmax)[0]);
      return tests_all ? softmax : std::nullopt;
    }
    if (!weight.is(Operation::divide)) return std::nullopt;
    const Term& power = weight[0];
    if (!power.is(Operation::call) || power->name != "exp" || !power[0].is(Operation::subtract)) return std::nullopt;
    if (reduced_in(weight[1], "sum") != power || reduced_in(power[0][1], "max") != power[0][0]) return std::nullopt;
    return function_of(name, {with_products(power[0][0])});
  }

 private:
  /// What a read's tensor combines along the keys.
  std::optional<Term> reduced_in(const Term& read, const std::string& reducer) const {
    const Assignment* source = read.is(Operation::subscript) ? find_named(assignments_, read->name) : nullptr;
    if (source == nullptr || source->scan || !source->value.is(Operation::reduction) || source->value->name != reducer)
      return std::nullopt;
    const Terms along = indices_of(source->value);
    if (along.size() != 1 || !(Polynomial(along[0].extent()) == key_.extent()) || read.depends_on(key_))
      return std::nullopt;
    Terms from = source->indices;
    Terms to = read->operands;
    from.push_back(along[0]);
    to.push_back(key_);
    return simplified(substituted(body_of(source->value), from, to));
  }

  Term with_products(const Term& score) const {
    return simplified(rewritten(score, [&](const Term& part) {
      const Assignment* source = part.is(Operation::subscript) ? find_named(assignments_, part->name) : nullptr;
      if (source == nullptr || source->scan || !part.depends_on(key_) || !has_product(source->value, source->indices))
        return part;
      return substituted(source->value, source->indices, part->operands);
    }));
  }

  static Term as_condition(const Term& term) {
    const bool is_wrapped = term.is(Operation::convert) || (term.is(Operation::unequal) && term[1] == 0);
    return is_wrapped ? as_condition(term[0]) : term;
  }

  static Term is_minus_infinity(const Term& score) {
    return simplified(operate(Operation::equal, {score, real_constant(-infinity())}));
  }

  const std::vector<Assignment>& assignments_;
  const Term key_;
};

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
    if (!score.is(Operation::choose) || (!is_masking(score[1]) && !is_masking(score[2]))) return score;
    const bool is_seen_if = is_masking(score[2]);
    const Term& low = score[is_seen_if ? 2 : 1];
    const std::optional<KeyBounds> bounds = bounds_where(score[0], is_seen_if);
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
    const Polynomial query = attention_.query;
    return bounds.is_exact && is_nonnegative(query - bounds.begin) &&
           is_nonnegative(Polynomial(bounds.end) - query - 1) &&
           is_nonnegative(Polynomial(attention_.key.extent()) - attention_.query.extent());
  }

  /// Around the keys at which `condition` has that value.
  std::optional<KeyBounds> bounds_where(const Term& condition, bool value) const {
    if (condition.is(Operation::logical_not)) return bounds_where(condition[0], !value);
    const bool is_and = condition.is(Operation::logical_and) || condition.is(Operation::bit_and);
    if (condition.is(Operation::unequal) && condition[1] == 0 && condition[0]->span.low >= 0 &&
        condition[0]->span.high <= 2 && condition[0].is(Operation::bit_and))
      return bounds_where(condition[0], value);
    if (!is_and && !condition.is(Operation::logical_or) && !condition.is(Operation::bit_or))
      return bounds_of_comparison(condition, value);
    if (std::ranges::any_of(condition->operands,
                            [](const Term& side) { return side->span.low < 0 || side->span.high > 1; }))
      return std::nullopt;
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
    return std::nullopt;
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

/// Sorts the first product's factors. Those that do not change along it go to the score.
bool take_operands(Attention& attention, const Term& sum) {
  attention.depth = indices_of(sum);
  attention.dot = result_variable("dot#", sum);
  Term scaled = attention.dot;
  std::optional<Term> sides[2];
  for (const Term& factor : factors_of(body_of(sum))) {
    std::optional<Term>& side = sides[factor.depends_on(attention.key) ? 1 : 0];
    depends_on_any(factor, attention.depth) ? void(side = side ? *side * factor : factor)
                                            : void(scaled = scaled * factor);
  }
  if (!sides[0] || !sides[1]) return false;
  attention.of_query = *sides[0];
  attention.of_key = *sides[1];
  attention.score = substituted(attention.outer.left[0], {sum}, {scaled});
  return true;
}

}  // namespace

std::vector<Assignment> with_softmaxes_in_products(std::vector<Assignment> assignments) {
  for (Assignment& product : assignments) {
    const Term sum = product.value;
    if (product.scan || !sum.is(Operation::reduction) || sum->name != "sum" || indices_of(sum).size() != 1) continue;
    const SoftmaxMatcher matcher(assignments, indices_of(sum)[0]);
    for (const Term& factor : factors_of(body_of(sum))) {
      if (const std::optional<Term> softmax = matcher.softmax_in(factor))
        product.value = substituted(sum, {factor}, {*softmax});
    }
  }
  return assignments;
}

bool has_softmax(const Fusion& fusion) { return std::ranges::any_of(parts_of(fusion.terms()), is_softmax); }

std::optional<Attention> attention_in(const Fusion& fusion, const Scope& sizes) {
  const std::optional<Product> outer = product_in(fusion);
  if (!outer || fusion.scatters() || !is_softmax(outer->left) || outer->depth.size() != 1) return std::nullopt;
  Attention attention{.outer = *outer, .key = outer->depth[0], .is_safe = outer->left->name == kSafeSoftmax};
  const Terms sums = parts_of({outer->left}, Operation::reduction);
  if (sums.size() != 1 || sums[0]->name != "sum" || !take_operands(attention, sums[0])) return std::nullopt;
  Terms rows = outer->rows;
  std::erase_if(rows, [&](const Term& row) { return attention.of_key.depends_on(row); });
  if (rows.empty()) return std::nullopt;
  attention.query = std::ranges::max(rows, {}, [&](const Term& row) { return value_at(row.extent(), sizes); });
  for (const Term& index : fusion.columns) {
    if (index == attention.query || contains(outer->columns, index)) continue;
    attention.layers.push_back(index);
    if (attention.of_key.depends_on(index) || outer->right.depends_on(index)) attention.key_layers.push_back(index);
  }
  attention.score = MaskFinder(attention).without_masks(attention.score);
  return attention;
}

std::optional<Term> scale_in(const Term& score, const Term& dot) {
  if (score == dot) return real_constant(1);
  const bool is_product = score.is(Operation::multiply);
  if (!is_product && !score.is(Operation::divide)) return std::nullopt;
  for (const std::size_t side : {0, 1}) {
    const std::optional<Term> scale =
        !score[1 - side]->varies && (is_product || side == 0) ? scale_in(score[side], dot) : std::nullopt;
    if (scale) return simplified(operate(score->operation, {*scale, score[1 - side]}));
  }
  return std::nullopt;
}

}  // namespace hone
