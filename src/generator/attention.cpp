#include "generator/attention.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/key_bounds.hpp"

namespace hone {
namespace {

const std::string kSoftmax = "softmax";
const std::string kSafeSoftmax = "safe_softmax";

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
  take_key_bounds(attention);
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
