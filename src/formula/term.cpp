#include "formula/term.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/random.hpp"

namespace hone {
namespace {

Span spanning(std::initializer_list<double> values) {
  return {std::max(std::min(values), -0x1p63), std::min(std::max(values), 0x1p63)};
}

Span span_of_arithmetic(Operation operation, const Span& a, const Span& b) {
  switch (operation) {
    case Operation::negate:
      return {-a.high, -a.low};
    case Operation::add:
      return spanning({a.low + b.low, a.high + b.high});
    case Operation::subtract:
      return spanning({a.low - b.high, a.high - b.low});
    case Operation::multiply:
      return spanning({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
    case Operation::floor_divide:
      if (b.low < 1) return spanning({b.low < 0 ? -a.high : 0, b.low < 0 ? -a.low : 0, a.low, a.high});
      return spanning({std::floor(a.low / b.low), std::floor(a.low / b.high), std::floor(a.high / b.low),
                       std::floor(a.high / b.high)});
    case Operation::remainder:
      return spanning({0, std::min(b.low + 1, 0.0), std::max(b.high - 1, 0.0)});
    case Operation::min:
      return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Operation::max:
      return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Operation::clamp:
      return spanning({0, std::max(b.high - 1, 0.0)});
    case Operation::choose:
      return spanning({a.low, a.high, b.low, b.high});
    case Operation::shift_left:
      return a.low >= 0 && b.low >= 0 && b.high < 32 ? spanning({a.low, a.high * std::exp2(b.high)}) : Span();
    case Operation::bit_or:
    case Operation::bit_and:
      return a.low >= 0 && b.low >= 0 ? spanning({0, a.high + b.high}) : Span();
    default:
      return {};
  }
}

Span derived_span(const TermNode& node) {
  const Terms& operands = node.operands;
  if (node.kind == ValueKind::boolean) return {0, 1};
  if (node.operation == Operation::variable || node.kind == ValueKind::real) return node.span;
  if (node.operation == Operation::constant) return {to_real(node.constant), to_real(node.constant)};
  if (node.operation == Operation::subscript || node.operation == Operation::convert) return span_of(node.type);
  if (node.operation == Operation::reduction) return node.span;
  return span_of_arithmetic(node.operation, operands[operands.size() == 3 ? 1 : 0]->span, operands.back()->span);
}

bool is_condition(Operation operation) {
  return operation == Operation::logical_not || operation == Operation::logical_or ||
         operation == Operation::logical_and;
}

bool is_comparison(Operation operation) { return operation >= Operation::equal && operation <= Operation::at_least; }

void collect_parts(const Term& term, std::set<Term>& seen, Terms& parts) {
  if (!seen.insert(term).second) return;
  for (const Term& operand : term.is_index() ? Terms() : term->operands) collect_parts(operand, seen, parts);
  parts.push_back(term);
}

Term rebuilt(const Term& term, std::map<Term, Term>& done, const std::function<Term(const Term&)>& replace) {
  if (const auto found = done.find(term); found != done.end()) return found->second;
  Terms operands;
  for (const Term& operand : term->operands)
    operands.push_back(term.is_index() ? operand : rebuilt(operand, done, replace));
  Term result = term;
  if (!std::ranges::equal(operands, term->operands, {}, &Term::operator->, &Term::operator->)) {
    TermNode node = *term;
    node.operands = std::move(operands);
    result = Term(std::move(node));
  }
  result = replace(result);
  return done[term] = term->label.empty() ? result : labelled(result, term->label);
}

}  // namespace

ValueKind kind_of(Type type) {
  return is_floating(type) ? ValueKind::real : type == Type::boolean ? ValueKind::boolean : ValueKind::integer;
}

Span span_of(Type type) {
  if (size_of(type) == 8) return {};
  const double count = std::exp2(8 * size_of(type));
  return is_signed(type) ? Span{-count / 2, count / 2 - 1} : Span{0, count - 1};
}

Term::Term(std::int64_t constant) : Term(TermNode{.constant = constant}) {}

Term::Term(TermNode node) {
  node.span = derived_span(node);
  node.hash = std::hash<std::string>()(node.name);
  const auto mix = [&](std::uint64_t bits) { node.hash = combined(node.hash, bits); };
  mix(static_cast<int>(node.operation) << 16 | static_cast<int>(node.kind) << 8 | static_cast<int>(node.type));
  mix(std::visit([](auto value) { return same_bits<Bits>(value); }, node.constant));
  node.height = 0;
  std::set<std::string> variables;
  for (const Term& operand : node.operands) {
    mix(operand->hash);
    node.height = std::max(node.height, operand->height + 1);
    variables.insert(operand->variables.begin(), operand->variables.end());
  }
  node.hash_with_ranges =
      combined(combined(node.hash + node.step, same_bits<Bits>(node.span.low)), same_bits<Bits>(node.span.high));
  for (const Term& operand : node.operands)
    node.hash_with_ranges = combined(node.hash_with_ranges, operand->hash_with_ranges);
  if (node.operation == Operation::variable) {
    variables = {node.name};
  } else {
    node.varies = node.operation == Operation::subscript ||
                  std::ranges::any_of(node.operands, [](const Term& operand) { return operand->varies; });
  }
  for (std::size_t i = 0; node.operation == Operation::reduction && i + 1 < node.operands.size(); ++i)
    variables.erase(node.operands[i]->name);
  node.variables.assign(variables.begin(), variables.end());
  node_ = std::make_shared<const TermNode>(std::move(node));
}

const Term& Term::operator[](std::size_t operand) const { return node_->operands.at(operand); }
bool Term::operator==(const Term& other) const { return node_->hash == other->hash; }

bool Term::operator<(const Term& other) const {
  return std::tie(node_->height, node_->name, node_->hash) < std::tie(other->height, other->name, other->hash);
}

bool Term::is(Operation operation) const { return node_->operation == operation; }
bool Term::is_index() const { return is(Operation::variable) && !node_->operands.empty(); }
bool Term::is_size() const { return !node_->varies && node_->kind != ValueKind::real; }

bool Term::depends_on(const Term& variable) const {
  return std::ranges::binary_search(node_->variables, variable->name);
}

std::optional<std::int64_t> Term::whole_constant() const {
  if (!is(Operation::constant) || node_->kind == ValueKind::real) return std::nullopt;
  return std::get<std::int64_t>(node_->constant);
}

Term real_constant(double value) { return Term({.kind = ValueKind::real, .constant = value}); }

Term size_variable(const std::string& name, ValueKind kind, Span span, std::int64_t step) {
  return Term({.operation = Operation::variable, .kind = kind, .name = name, .span = span, .step = step});
}

Term index_variable(const std::string& name, const Term& extent) {
  const Span span = {0, std::max(extent->span.high - 1, 0.0)};
  return Term({.operation = Operation::variable, .operands = {extent}, .name = name, .span = span, .varies = true});
}

Term result_variable(const std::string& name, const Term& like) {
  return Term({.operation = Operation::variable, .kind = like->kind, .name = name, .span = like->span, .varies = true});
}

std::string stem_of(const std::string& name) { return name.substr(0, name.find('#')); }

Term element_of(const std::string& tensor, Type type, Terms subscripts) {
  return Term({Operation::subscript, kind_of(type), std::move(subscripts), tensor, {}, type});
}

Term operate(Operation operation, Terms operands) {
  const auto values = operands.begin() + (operation == Operation::choose ? 1 : 0);
  const auto conditions_end = is_condition(operation) ? operands.end() : values;
  std::for_each(operands.begin(), conditions_end, [](Term& operand) { operand = converted(operand, Type::boolean); });
  ValueKind kind = operation == Operation::divide ? ValueKind::real : ValueKind::boolean;
  std::for_each(values, operands.end(), [&](const Term& operand) { kind = std::max(kind, operand->kind); });
  if (kind == ValueKind::real) {
    std::for_each(values, operands.end(), [](Term& operand) { operand = converted(operand, Type::f64); });
    if (operation == Operation::floor_divide) return function_of("floor", {operate(Operation::divide, operands)});
    if (operation == Operation::remainder) return operands[0] - quotient_of(operands[0], operands[1]) * operands[1];
  }
  if (operation == Operation::negate && operands[0].is(Operation::constant) && kind == ValueKind::real)
    return real_constant(-to_real(operands[0]->constant));
  if (is_comparison(operation)) {
    kind = ValueKind::boolean;
  } else if (!is_condition(operation) && operation != Operation::choose) {
    kind = std::max(kind, ValueKind::integer);
  }
  return Term({operation, kind, std::move(operands)});
}

Term function_of(const std::string& name, Terms arguments) {
  for (Term& argument : arguments) argument = converted(argument, Type::f64);
  return Term({Operation::call, ValueKind::real, std::move(arguments), name});
}

Term converted(const Term& value, Type type) {
  if (type == Type::boolean) return value->kind == ValueKind::boolean ? value : operate(Operation::unequal, {value, 0});
  if (is_floating(type) && value.whole_constant()) return converted(real_constant(to_real(value->constant)), type);
  const Span span = span_of(type);
  const bool is_exact = is_floating(type) ? value->kind == ValueKind::real && size_of(type) >= 4
                                          : value->kind != ValueKind::real && value->span.low >= span.low &&
                                                value->span.high <= span.high;
  return is_exact ? value : Term({Operation::convert, kind_of(type), {value}, "", {}, type});
}

Term clamped(const Term& subscript, const Term& extent) {
  if (subscript.is_index() && subscript.extent() == extent) return subscript;
  return Term({Operation::clamp, ValueKind::integer, {subscript, extent}});
}

Term labelled(const Term& term, const std::string& label) {
  if (term->operands.empty() || term.is_index() || term->label == label) return term;
  TermNode node = *term;
  node.label = label;
  return Term(std::move(node));
}

Term operator+(const Term& a, const Term& b) { return a == 0 ? b : b == 0 ? a : operate(Operation::add, {a, b}); }
Term operator-(const Term& a, const Term& b) { return b == 0 ? a : operate(Operation::subtract, {a, b}); }
Term operator*(const Term& a, const Term& b) { return a == 1 ? b : b == 1 ? a : operate(Operation::multiply, {a, b}); }
Term quotient_of(const Term& a, const Term& b) { return operate(Operation::floor_divide, {a, b}); }
Term remainder_of(const Term& a, const Term& b) { return operate(Operation::remainder, {a, b}); }
Term quotient_up(const Term& a, const Term& b) { return quotient_of(a + b - 1, b); }
Term is_below(const Term& a, const Term& b) { return operate(Operation::less, {a, b}); }

Term chosen(const Term& condition, const Term& then, const Term& otherwise) {
  return operate(Operation::choose, {condition, then, otherwise});
}

bool depends_on_any(const Term& term, const Terms& variables) {
  return std::ranges::any_of(variables, [&](const Term& variable) { return term.depends_on(variable); });
}

Terms extents_of(const Terms& indices) {
  Terms extents;
  for (const Term& index : indices) extents.push_back(index.extent());
  return extents;
}

Term product_of(const Terms& factors) {
  Term product = 1;
  for (const Term& factor : factors) product = product * factor;
  return product;
}

Term offset_of(const Terms& subscripts, const Terms& extents) {
  Term offset;
  for (std::size_t i = 0; i < subscripts.size(); ++i) offset = (i > 0 ? offset * extents[i] : 0) + subscripts[i];
  return offset;
}

Terms subscripts_at(const Term& offset, const Terms& extents) {
  Terms subscripts(extents.size());
  Term stride = 1;
  for (std::size_t i = extents.size(); i-- > 0; stride = stride * extents[i]) {
    subscripts[i] = stride == 1 ? offset : quotient_of(offset, stride);
    if (i > 0) subscripts[i] = remainder_of(subscripts[i], extents[i]);
  }
  return subscripts;
}

Terms parts_of(const Terms& roots) {
  std::set<Term> seen;
  Terms parts;
  for (const Term& root : roots) collect_parts(root, seen, parts);
  return parts;
}

Terms parts_of(const Terms& roots, Operation operation) {
  Terms parts = parts_of(roots);
  std::erase_if(parts, [&](const Term& part) { return !part.is(operation); });
  return parts;
}

Term rewritten(const Term& term, const std::function<Term(const Term&)>& replace) {
  std::map<Term, Term> done;
  return rebuilt(term, done, replace);
}

Term substituted(const Term& term, const Terms& from, const Terms& to) {
  std::map<Term, Term> done;
  for (std::size_t i = 0; i < from.size(); ++i) done.emplace(from[i], to.at(i));
  return rebuilt(term, done, std::identity());
}

}  // namespace hone
