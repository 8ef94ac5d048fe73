#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "expression/expression.hpp"
#include "types/type.hpp"

namespace hone {
namespace {

struct Infix {
  std::string_view symbol;
  Operation operation;
  int precedence;
};

/// A symbol stands before those that are its prefix.
constexpr std::array<Infix, 18> kInfixes = {{
    {"||", Operation::logical_or, 1},
    {"&&", Operation::logical_and, 2},
    {"|", Operation::bit_or, 3},
    {"&", Operation::bit_and, 4},
    {"==", Operation::equal, 5},
    {"!=", Operation::unequal, 5},
    {"<<", Operation::shift_left, 7},
    {">>", Operation::shift_right, 7},
    {"<=", Operation::at_most, 6},
    {">=", Operation::at_least, 6},
    {"<", Operation::less, 6},
    {">", Operation::greater, 6},
    {"+", Operation::add, 8},
    {"-", Operation::subtract, 8},
    {"*", Operation::multiply, 9},
    {"//", Operation::floor_divide, 9},
    {"/", Operation::divide, 9},
    {"%", Operation::remainder, 9},
}};

struct Builtin {
  std::string name;
  Operation operation;
  std::size_t operands;
};

const std::vector<Builtin> kBuiltins = {{"cdiv", Operation::cdiv, 2},
                                        {"min", Operation::min, 2},
                                        {"max", Operation::max, 2},
                                        {"log2", Operation::log2, 1},
                                        {"sqrt", Operation::sqrt, 1}};

/// The types that `sizeof` knows besides hone's own.
const std::map<std::string, std::int64_t> kSizesInC = {
    {"char", 1},     {"half", 2},     {"__half", 2},   {"short", 2},   {"__nv_bfloat16", 2}, {"int", 4},
    {"unsigned", 4}, {"int32_t", 4},  {"uint32_t", 4}, {"float", 4},   {"half2", 4},         {"long", 8},
    {"size_t", 8},   {"uint64_t", 8}, {"int64_t", 8},  {"double", 8},  {"float2", 8},        {"int2", 8},
    {"float4", 16},  {"int4", 16},    {"uint4", 16},   {"double2", 16}};

template <class... Operands>
ExpressionNode combine(Operation operation, Operands... operands) {
  ExpressionNode node{.operation = operation};
  (node.operands.push_back(std::move(operands)), ...);
  return node;
}

class ExpressionParser {
 public:
  ExpressionParser(Scanner& scanner, Syntax syntax) : in_(scanner), is_formula_(syntax == Syntax::formula) {}

  ExpressionNode conditional(int depth) {
    ExpressionNode condition = infix(1, depth);
    if (!in_.accept("?")) return condition;
    ExpressionNode chosen = conditional(depth + 1);
    in_.expect(":");
    return combine(Operation::choose, std::move(condition), std::move(chosen), conditional(depth + 1));
  }

 private:
  const Infix* next_infix() const {
    if (in_.sees(">>>")) return nullptr;
    if (is_formula_ && (in_.sees("**") || in_.sees("^")))
      throw BadInput(in_.where(), "there is no operator for powers; write square(x) or pow(x, y)");
    for (const Infix& infix : kInfixes) {
      if (in_.sees(infix.symbol) && (is_formula_ || infix.operation != Operation::floor_divide)) return &infix;
    }
    return nullptr;
  }

  ExpressionNode infix(int weakest, int depth) {
    ExpressionNode left = operand(depth);
    for (const Infix* next = next_infix(); next != nullptr && next->precedence >= weakest; next = next_infix()) {
      in_.expect(next->symbol);
      left = combine(next->operation, std::move(left), infix(next->precedence + 1, depth));
    }
    return left;
  }

  ExpressionNode operand(int depth) {
    if (depth > Expression::kDeepestNesting) {
      throw BadInput(in_.where(), "the expression nests over {} deep; simplify it", Expression::kDeepestNesting);
    }
    if (in_.accept("+")) return operand(depth + 1);
    if (in_.accept("-")) return combine(Operation::negate, operand(depth + 1));
    if (in_.accept("!")) return combine(Operation::logical_not, operand(depth + 1));
    if (in_.accept("(")) {
      ExpressionNode inner = conditional(depth + 1);
      in_.expect(")");
      return inner;
    }
    if (in_.rest().find_first_of("0123456789.") == 0) return {.constant = literal()};
    if (in_.accept_word("sizeof")) return {.constant = size_of_type()};

    const std::string name = in_.name("a number, a name or '('");
    if (name == "true" || name == "false") return {.constant = std::int64_t{name == "true" ? 1 : 0}};
    if (is_formula_ && (in_.sees("(") || in_.sees("["))) return applied(name, depth + 1);
    if (in_.accept("(")) return name == "sum" ? sum_of_input() : call(name, depth + 1);
    return {.operation = Operation::variable, .variable = name};
  }

  /// `x[i, j]`, `f(a, b)` or `sum(i, j: term)`.
  ExpressionNode applied(const std::string& name, int depth) {
    const bool is_subscript = in_.take(1) == "[";
    ExpressionNode node{.operation = is_subscript ? Operation::subscript : Operation::call, .variable = name};
    do node.operands.push_back(conditional(depth));
    while (in_.accept(","));
    if (!is_subscript && in_.accept(":")) {
      node.operation = Operation::reduction;
      node.operands.push_back(conditional(depth));
    }
    in_.expect(is_subscript ? "]" : ")");
    return node;
  }

  ExpressionNode call(const std::string& name, int depth) {
    const Builtin* builtin = find_named(kBuiltins, name);
    if (builtin == nullptr) {
      throw BadInput(in_.where(), "unknown function '{}'{}", name, suggestion(name, names_of(kBuiltins)));
    }
    ExpressionNode node{.operation = builtin->operation};
    do node.operands.push_back(conditional(depth));
    while (in_.accept(","));
    in_.expect(")");
    if (node.operands.size() != builtin->operands) {
      throw BadInput(in_.where(), "{} takes {}", name, count_of(builtin->operands, "argument"));
    }
    return node;
  }

  ExpressionNode sum_of_input() {
    const std::string input = in_.name("an input's name");
    in_.expect(")");
    return {.operation = Operation::variable, .variable = name_of_sum(input)};
  }

  std::int64_t size_of_type() {
    in_.expect("(");
    const std::string name = in_.name("a type");
    in_.expect(")");
    if (const std::optional<Type> type = parse_type(name)) return size_of(*type);
    if (kSizesInC.contains(name)) return kSizesInC.at(name);
    throw BadInput(in_.where(), "the size of '{}' is not known; write the number of bytes", name);
  }

  Number literal() {
    const std::string_view text = in_.rest();
    const bool hexadecimal = (text.starts_with("0x") || text.starts_with("0X")) && text.size() > 2 && text[2] != '-';
    std::int64_t whole = 0;
    double real = 0;
    const auto as_whole =
        std::from_chars(text.begin() + (hexadecimal ? 2 : 0), text.end(), whole, hexadecimal ? 16 : 10);
    const auto as_real = std::from_chars(text.begin(), text.end(), real);
    // In the range `16..128`, the dots are not part of the 16.
    const bool is_real = as_real.ptr > as_whole.ptr && !std::string_view(as_whole.ptr, text.end()).starts_with("..");
    const auto [end, error] = is_real ? as_real : as_whole;
    if (error != std::errc()) in_.fail_expecting("a number that fits in 64 bits");
    // C would read `010` as eight, and whoever typed it most likely meant ten.
    if (!is_real && !hexadecimal && text[0] == '0' && whole != 0) in_.fail_expecting("a number without a leading zero");
    in_.take(text.find_first_not_of(is_real ? "fF" : "uUlL", end - text.begin()));
    return is_real ? Number(real) : Number(whole);
  }

  Scanner& in_;
  const bool is_formula_;
};

}  // namespace

Expression Expression::parse(std::string_view text, const Location& where) {
  Scanner scanner(text, where);
  Expression expression = parse(scanner);
  scanner.expect_end();
  return expression;
}

Expression Expression::parse(Scanner& scanner, Syntax syntax) {
  const std::string_view start = scanner.rest();
  Expression expression;
  expression.root_ = std::make_shared<ExpressionNode>(ExpressionParser(scanner, syntax).conditional(0));
  expression.text_ = trim(start.substr(0, start.size() - scanner.rest().size()));
  expression.where_ = scanner.where();
  return expression;
}

int precedence_of(Operation operation) {
  const auto* infix = std::ranges::find(kInfixes, operation, &Infix::operation);
  return infix != kInfixes.end() ? infix->precedence : 0;
}

std::string to_string(Operation operation) {
  if (const auto* infix = std::ranges::find(kInfixes, operation, &Infix::operation); infix != kInfixes.end())
    return std::string(infix->symbol);
  if (const auto builtin = std::ranges::find(kBuiltins, operation, &Builtin::operation); builtin != kBuiltins.end())
    return builtin->name;
  return operation == Operation::choose ? "?" : operation == Operation::logical_not ? "!" : "negate";
}

}  // namespace hone
