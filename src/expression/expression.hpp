// The expressions of `task.toml` and of `hone:` lines, as trees.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"
#include "expression/scanner.hpp"

namespace hone {

using Number = std::variant<std::int64_t, double>;
using Scope = std::map<std::string, Number, std::less<>>;

double to_real(const Number& number);

// clang-format off
enum class Operation {
  constant, variable, negate, logical_not, choose,
  logical_or, logical_and, bit_or, bit_and, equal, unequal, less, at_most, greater, at_least,
  shift_left, shift_right, add, subtract, multiply, divide, remainder,
  cdiv, min, max, log2, sqrt,
  // Only formulas have these.
  floor_divide, call, subscript, reduction, clamp, convert,
};
// clang-format on

struct ExpressionNode {
  Operation operation = Operation::constant;
  std::vector<ExpressionNode> operands;
  Number constant;
  /// Also the name of a function, a tensor or a reducer. A reduction has its indices, and then what it combines.
  std::string variable;
};

/// Calls `visit` for a node, and then for all below it.
void for_each_node(const ExpressionNode& node, const std::function<void(const ExpressionNode&)>& visit);

/// A formula's expressions also have `x[i, j]`, `sum(i: ...)`, `//` and other functions, and cannot be evaluated.
enum class Syntax { sizes, formula };

/// One of C's expressions. It is calculated either wholly in integers, as it is when it has just been parsed, or wholly
/// in real numbers. Every failure, in parsing or in evaluating, is a `BadInput` at the expression's location.
class Expression {
 public:
  static constexpr int kDeepestNesting = 64;

  Expression() : Expression(0) {}
  explicit Expression(std::int64_t constant);

  /// `name` need not be one that the parser would take.
  static Expression variable(const std::string& name, const Location& where = {});

  /// `a * b`, `cdiv(a, b)` and the like, at the location of `a`.
  static Expression binary(Operation operation, const Expression& a, const Expression& b);

  static Expression parse(std::string_view text, const Location& where);

  /// Reads as much as makes an expression. `>>>` ends one, as it does in a launch.
  static Expression parse(Scanner& scanner, Syntax syntax = Syntax::sizes);

  /// A copy that is real if it mentions a real number. Only the types of the values in `scope` count, and a variable
  /// that is missing there is an integer.
  Expression typed(const Scope& scope) const;
  Expression as_real() const;
  bool is_real() const { return is_real_; }

  /// In its own type.
  Number value(const Scope& scope) const { return is_real_ ? Number(real(scope)) : Number(integer(scope)); }

  /// In 64-bit integers, where overflow is an error.
  std::int64_t integer(const Scope& scope) const;

  /// In real numbers, so that `1 / 2` is 0.5.
  double real(const Scope& scope) const;

  /// `typed(scope).value(scope)`.
  Number natural(const Scope& scope) const;

  bool holds(const Scope& scope) const { return to_real(natural(scope)) != 0; }

  /// The variables that it mentions.
  Strings names() const;

  /// Whether `scope` has a value for each of them.
  bool is_known_in(const Scope& scope) const;

  /// Throws if it mentions a variable that is not `known`.
  void require_known(const Strings& known) const;

  bool is_variable() const { return root_->operation == Operation::variable; }
  const ExpressionNode& root() const { return *root_; }
  const std::string& text() const { return text_; }
  const Location& where() const { return where_; }

 private:
  bool mentions_real(const Scope& scope) const;

  std::shared_ptr<const ExpressionNode> root_;
  std::string text_;
  Location where_;
  bool is_real_ = false;
};

/// `sum(x)` is a variable of that name. Only a task's `bytes` knows such variables.
inline std::string name_of_sum(const std::string& input) { return "sum(" + input + ")"; }

/// The operator or function as an expression spells it: "+", "cdiv". The conditional is "?", and negation "negate".
std::string to_string(Operation operation);

/// Higher for an infix operator that binds more tightly, as in C, and 0 for other operations.
int precedence_of(Operation operation);

}  // namespace hone
