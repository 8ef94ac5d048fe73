#include "formula/code.hpp"

#include <algorithm>
#include <cmath>

#include "formula/functions.hpp"
#include "formula/simplify.hpp"

namespace hone {
namespace {

const Strings kReservedWords = words(
    "alignas alignof and asm auto bitand bitor bool break case catch char class compl concept const constexpr continue "
    "default delete do double else enum explicit export extern false float for friend goto if inline int long mutable "
    "namespace new not nullptr operator or private protected public register requires return short signed sizeof "
    "static struct switch template this throw true try typedef typename union unsigned using virtual void volatile "
    "while xor "
    "blockDim blockIdx gridDim threadIdx warpSize hone math real INFINITY NAN NULL errno linux unix f16 bf16 e4m3 "
    "e5m2 stream");

/// A part that is longer gets a line of its own.
constexpr std::size_t kLongestPart = 70;

/// Of a name, a call or a subscript.
constexpr int kTightest = 10;

std::string real_literal(double value, const std::string& real) {
  if (real == "float") value = static_cast<float>(value);
  if (std::isnan(value)) return fmt::format("{}(NAN)", real);
  if (std::isinf(value))
    return fmt::format("{}{}", value < 0 ? "-" : "", real == "float" ? "INFINITY" : real + "(INFINITY)");
  std::string digits = real == "float" ? fmt::format("{}", static_cast<float>(value)) : fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return real == "float" ? digits + 'f' : real == "double" ? digits : fmt::format("{}({})", real, digits);
}

std::string whole_literal(std::int64_t value) {
  return value == INT64_MIN ? "(-9223372036854775807 - 1)" : std::to_string(value);
}

}  // namespace

std::string claim_name(const std::string& stem, std::set<std::string>& taken) {
  std::string name = stem;
  for (int number = 2; contains(kReservedWords, name) || !taken.insert(name).second; ++number)
    name = fmt::format("{}_{}", stem, number);
  return name;
}

bool is_unrolled(const Term& index) { return index.extent().whole_constant() && index->span.high < 32; }

struct CodeBlock::Text {
  std::string text;
  int precedence = kTightest;
  /// For an integer: C++ computes it in 64 bits.
  bool is_long = false;

  std::string within(int least) const { return precedence < least ? '(' + text + ')' : text; }
};

CodeBlock CodeBlock::inner() { return {context_, this}; }

CodeBlock::~CodeBlock() {
  for (const std::string& name : names_) context_.reserved.erase(name);
}

std::string CodeBlock::claim(const std::string& stem) {
  return names_.emplace_back(claim_name(stem_of(stem), context_.reserved));
}

void CodeBlock::declare(const Term& variable, const std::string& code) {
  variables_.insert(variable->name);
  known_[variable] = code;
}

std::string CodeBlock::declare(const Term& variable) {
  declare(variable, claim(variable->name));
  return known_[variable];
}

void CodeBlock::define(const Term& variable, const Term& value) {
  const std::string text = value.is(Operation::variable) ? code(value) : spelled(value).text;
  line("const {} {} = {};", type_of(variable), declare(variable), text);
}

void CodeBlock::name_extents(const Terms& indices) {
  for (const Term& index : indices) {
    if (index.extent()->height > 0) code(labelled(index.extent(), stem_of(index->name) + "_count"));
  }
}

void CodeBlock::share(const Terms& roots) {
  std::set<Term> seen;
  const auto see = [&](const Term& term) {
    if (!seen.insert(term).second) shared_.insert(term);
  };
  std::ranges::for_each(roots, see);
  for (const Term& part : parts_of(roots)) std::ranges::for_each(part->operands, see);
}

std::string CodeBlock::code(const Term& term) { return named(term).text; }

std::string CodeBlock::type_of(const Term& term) const {
  if (term->kind == ValueKind::integer) {
    // A loop's index reaches its extent.
    const Span span = term.is_index() ? term.extent()->span : term->span;
    return span.fits_int() ? "int" : "long";
  }
  return term->kind == ValueKind::real ? context_.real : "bool";
}

std::string CodeBlock::tensor(const std::string& name) {
  context_.used.insert(name);
  return context_.renamed.contains(name) ? context_.renamed[name] : name;
}

CodeBlock& CodeBlock::home_of(const Term& term) {
  const auto is_own = [&](const std::string& name) { return variables_.contains(name); };
  return outer_ == nullptr || is_guarded || std::ranges::any_of(term->variables, is_own) ? *this
                                                                                         : outer_->home_of(term);
}

CodeBlock::Text CodeBlock::named(const Term& term) {
  const bool is_long = type_of(term) == "long";
  for (const CodeBlock* block = this; block != nullptr; block = block->outer_) {
    if (const auto found = block->known_.find(term); found != block->known_.end())
      return {found->second, kTightest, is_long};
  }
  if (term.is(Operation::variable)) return {tensor(term->name), kTightest, is_long};
  if (term.is(Operation::constant)) return spelled(term);
  CodeBlock& home = home_of(term);
  // Compilers move index arithmetic out of loops by themselves, and it reads better in place.
  const bool is_costly =
      term->varies && (term->kind == ValueKind::real || term.is(Operation::subscript) || term.is(Operation::reduction));
  const bool needs_name = !term->label.empty() || (is_costly && (&home != this || shared_.contains(term))) ||
                          (term.is(Operation::divide) && &home != this);
  if (!needs_name && !term.is(Operation::reduction)) {
    if (Text text = spelled(term); text.text.size() <= kLongestPart || term.is(Operation::subscript)) return text;
  }
  home.shared_.insert(shared_.begin(), shared_.end());
  std::string name;
  if (term.is(Operation::reduction)) {
    name = home.loops(term);
  } else {
    const std::string text = home.spelled(term).text;
    const bool is_element = term.is(Operation::subscript);
    name = home.claim(!term->label.empty() ? term->label : is_element ? stem_of(term->name) + "_value" : "t");
    home.line("const {} {} = {};", type_of(term), name, text);
  }
  return {home.known_[term] = name, kTightest, is_long};
}

CodeBlock::Text CodeBlock::spelled(const Term& term) {
  switch (term->operation) {
    case Operation::constant: {
      const bool is_real = term->kind == ValueKind::real;
      const std::string text =
          is_real ? real_literal(to_real(term->constant), context_.real) : whole_literal(*term.whole_constant());
      return {text, text[0] == '-' ? kTightest - 1 : kTightest, type_of(term) == "long"};
    }
    case Operation::subscript:
      return spelled_element(term);
    case Operation::convert:
      return spelled_conversion(term);
    case Operation::call: {
      if (context_.has_coarse_tanh && term->name == "tanh") return spelled_call("math::coarse_tanh", term->operands);
      if (context_.has_rough_functions && (term->name == "tanh" || term->name == "erf"))
        return spelled_call("math::rough_" + term->name, term->operands);
      const bool is_fast = context_.is_fast && find_named(formula_functions(), term->name)->has_fast_version;
      return spelled_call((is_fast ? "math::" : "::") + term->name, term->operands);
    }
    case Operation::choose: {
      if (context_.avoids_branches && type_of(term) == "float" &&
          !parts_of({term[1], term[2]}, Operation::subscript).empty())
        return spelled_call("math::select", term->operands);
      // Reads that are not under a branch can be merged, and all be under way at once.
      for (const Term& read : context_.is_reference ? Terms() : parts_of({term[1], term[2]}, Operation::subscript))
        shared_.insert(read);
      const Text condition = named(term[0]);
      const Text then = named(term[1]);
      const Text otherwise = named(term[2]);
      return {fmt::format("{} ? {} : {}", condition.within(1), then.within(1), otherwise.text), 0,
              then.is_long || otherwise.is_long};
    }
    default:
      return spelled_arithmetic(term);
  }
}

CodeBlock::Text CodeBlock::spelled_element(const Term& term) {
  std::string element = fmt::format("{}[{}]", tensor(term->name), code(term[0]));
  if (term->operands.size() == 3)
    element = fmt::format("hone::from_vector<{}>(&{}, {})", to_string(term[2]), element, code(term[1]));
  if (term->operands.size() == 5)
    element = fmt::format("hone::from_row<{}>(&{}, {}, {}, {})", to_string(term[2]), element, code(term[4]),
                          code(term[3]), code(term[1]));
  const bool is_as_stored = is_floating(term->type) ? context_.real == "real" || c_name(term->type) == context_.real
                                                    : term->type != Type::u32 && term->type != Type::u64;
  return {is_as_stored ? element : fmt::format("{}({})", type_of(term), element), kTightest, type_of(term) == "long"};
}

CodeBlock::Text CodeBlock::spelled_arithmetic(const Term& term) {
  switch (term->operation) {
    case Operation::negate:
    case Operation::logical_not: {
      const Text operand = named(term[0]);
      if (type_of(term) == "long" && !operand.is_long)
        return {fmt::format("-long({})", operand.text), kTightest - 1, true};
      return {(term.is(Operation::negate) ? '-' : '!') + operand.within(kTightest), kTightest - 1, operand.is_long};
    }
    case Operation::add:
      if (term[1] != real_constant(0) || context_.is_reference) return infix(term, "+");
      return spelled_call("math::unfused", {term[0]});
    case Operation::min:
      return spelled_call("math::minimum", term->operands);
    case Operation::max:
      return spelled_call("math::maximum", term->operands);
    case Operation::clamp:
      return spelled_call("math::clamp_index", term->operands);
    case Operation::divide:
      return spelled_division(term);
    case Operation::floor_divide:
    case Operation::remainder: {
      const bool is_quotient = term.is(Operation::floor_divide);
      // An extent is zero only where nothing is computed.
      const bool is_plain = is_nonnegative(term[0]) &&
                            is_nonnegative(Polynomial(term[1]) - (term[1].is_size() && term[0]->varies ? 0 : 1));
      if (is_plain && term[1] != 0) return infix(term, is_quotient ? "/" : "%");
      Text text = spelled_call(is_quotient ? "math::floor_divide" : "math::floor_remainder", term->operands);
      text.is_long = true;
      return text;
    }
    default:
      return infix(term, to_string(term->operation));
  }
}

CodeBlock::Text CodeBlock::spelled_division(const Term& term) {
  const Term one = real_constant(1);
  // A mean of equal values must be that value, or what is left of subtracting it may be scaled up.
  const bool is_count = term[1].is(Operation::convert)
                            ? term[1][0]->kind != ValueKind::real
                            : term[1].is(Operation::constant) && std::fmod(to_real(term[1]->constant), 1) == 0;
  const bool is_total =
      term[0].is(Operation::reduction) || term[0].is(Operation::variable) || term[0].is(Operation::subscript);
  const bool is_invariant = term[0] != one && !term[1].is(Operation::constant) && &home_of(term[1]) != this;
  if (!context_.is_fast && context_.refines_quotients && is_invariant) {
    const Term scale = labelled(
        chosen(is_below(function_of("fabs", {term[1]}), real_constant(0x1p-100)), real_constant(0x1p64), one), "scale");
    const Term divisor = labelled(term[1] * scale, "divisor");
    return spelled_call("math::refined_quotient",
                        {term[0] * scale, divisor, labelled(operate(Operation::divide, {one, divisor}), "reciprocal")});
  }
  if (!context_.is_fast || (is_count && (is_total || !term[1].is(Operation::constant)))) return infix(term, "/");
  if (term[0] == one && term[1].is(Operation::call) && term[1]->name == "sqrt")
    return spelled_call("math::rsqrt", term[1]->operands);
  if (term[1].is(Operation::constant) && std::isnormal(static_cast<float>(1 / to_real(term[1]->constant))))
    return infix(term[0] * real_constant(1 / to_real(term[1]->constant)), "*");
  if (context_.hoists_reciprocals && &home_of(term[1]) != this && term[0] != one)
    return infix(term[0] * labelled(operate(Operation::divide, {one, term[1]}), "reciprocal"), "*");
  return spelled_call("math::divide", term->operands);
}

CodeBlock::Text CodeBlock::spelled_conversion(const Term& term) {
  const std::string value = code(term[0]);
  if (term->kind == ValueKind::integer) {
    const bool is_byte = size_of(term->type) == 1 && context_.real == "float";
    const std::string whole =
        term[0]->kind == ValueKind::real ? fmt::format("math::truncated{}({})", is_byte ? "<int>" : "", value) : value;
    const bool is_long = type_of(term) == "long";
    return {size_of(term->type) == 8 ? fmt::format("long({})", whole)
                                     : fmt::format("{}(static_cast<{}>({}))", type_of(term), c_name(term->type), whole),
            kTightest, is_long};
  }
  if (size_of(term->type) >= 4) return {fmt::format("{}({})", context_.real, value)};
  if (!context_.is_reference) {
    context_.used.insert(to_string(term->type));
    return {fmt::format("math::rounded_to<{}>({})", to_string(term->type), value)};
  }
  const Format format = format_of(term->type);
  return {fmt::format("math::rounded({}, {}, {}, {}, {})", value, format.fraction_bits, format.min_exponent,
                      real_literal(format.largest, "double"), term->type == Type::e4m3)};
}

CodeBlock::Text CodeBlock::spelled_call(const std::string& function, const Terms& arguments) {
  Strings texts;
  bool is_long = false;
  for (const Term& argument : arguments) {
    const Text text = named(argument);
    texts.push_back(text.text);
    is_long = is_long || text.is_long;
  }
  return {fmt::format("{}({})", function, join(texts)), kTightest, is_long};
}

CodeBlock::Text CodeBlock::infix(const Term& term, const std::string& symbol) {
  const int precedence = precedence_of(term->operation);
  Text left = named(term[0]);
  const Text right = named(term[1]);
  const bool shifts = term.is(Operation::shift_left) || term.is(Operation::shift_right);
  if (type_of(term) == "long" && !left.is_long && (!right.is_long || shifts))
    left = {fmt::format("long({})", left.text), kTightest, true};
  // Readers and compilers expect parentheses around what mixes logical, bitwise or comparing operators.
  const bool is_arithmetic = precedence >= precedence_of(Operation::add);
  const auto least = [&](const Term& operand, int usual) {
    if (is_arithmetic || operand->operation == term->operation) return usual;
    if (term.is(Operation::logical_and) || term.is(Operation::logical_or)) return precedence_of(Operation::equal);
    return term->kind == ValueKind::boolean ? precedence_of(Operation::add) : kTightest - 1;
  };
  return {fmt::format("{} {} {}", left.within(least(term[0], precedence)), symbol,
                      right.within(least(term[1], precedence + 1))),
          precedence, term->kind == ValueKind::integer && (left.is_long || right.is_long)};
}

std::string CodeBlock::loop_over(const Term& index, CodeBlock& body) {
  const std::string extent = named(index.extent()).within(precedence_of(Operation::add));
  return fmt::format("for ({0} {1} = 0; {1} < {2}; ++{1})", type_of(index), body.declare(index), extent);
}

std::pair<std::string, std::string> CodeBlock::start_of(const std::string& reducer, const Term& body,
                                                        const Term& position) {
  const Reducer& kind = *find_named(reducers(), reducer);
  const std::string identity = code(kind.identity(body->kind));
  const std::string type = body->kind == ValueKind::real ? context_.real : "long";
  if (!kind.gives_position) return {type, identity};
  return {fmt::format("math::Extreme<{}, {}>", type, type_of(position)), '{' + identity + ", 0}"};
}

std::string CodeBlock::start_reduction(const std::string& reducer, const std::string& stem, const Term& body,
                                       const Term& position) {
  const auto [type, start] = start_of(reducer, body, position);
  const std::string name = claim(stem);
  line("{} {} = {};", type, name, start);
  return name;
}

void CodeBlock::accumulate(const std::string& reducer, const std::string& name, const Term& value,
                           const Term& position) {
  const Reducer& kind = *find_named(reducers(), reducer);
  const std::string text = code(value);
  if (kind.gives_position) {
    const std::string place = code(position);
    line("math::{}::take({}, {}, {});", kind.function_object, name, text, place);
  } else if (kind.operation == Operation::add || kind.operation == Operation::multiply) {
    line("{} {}= {};", name, to_string(kind.operation), text);
  } else {
    line("{0} = math::{1}({0}, {2});", name, kind.operation == Operation::max ? "maximum" : "minimum", text);
  }
}

std::string CodeBlock::loops(const Term& reduction) {
  const Terms indices = indices_of(reduction);
  const Term position = offset_of(indices, extents_of(indices));
  const std::string name = start_reduction(
      reduction->name, reduction->label.empty() ? reduction->name : reduction->label, body_of(reduction), reduction);
  const std::function<void(CodeBlock&, std::size_t)> nest_from = [&](CodeBlock& block, std::size_t depth) {
    if (depth == indices.size()) return block.accumulate(reduction->name, name, body_of(reduction), position);
    CodeBlock body = block.inner();
    const std::string header = block.loop_over(indices[depth], body);
    nest_from(body, depth + 1);
    if (is_unrolled(indices[depth]) && !context_.is_reference) block.line("HONE_UNROLL");
    block.nest(header, body);
  };
  nest_from(*this, 0);
  return name + (reducer_of(reduction).gives_position ? ".position" : "");
}

void CodeBlock::nest(const std::string& header, const CodeBlock& block, const std::string& footer) {
  const bool fits_one_line = block.lines_.size() == 1 && footer.empty() && header.size() + block.lines_[0].size() < 105;
  if (fits_one_line) return lines_.push_back(header + ' ' + block.lines_[0]);
  lines_.push_back(header + " {");
  for (const std::string& text : block.lines_) lines_.push_back(text.starts_with('#') ? text : "  " + text);
  lines_.push_back('}' + footer);
}

std::string CodeBlock::text() const {
  std::string text;
  for (const std::string& one : lines_) text += (one.starts_with('#') ? "" : "  ") + one + '\n';
  return text;
}

}  // namespace hone
