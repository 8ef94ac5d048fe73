#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include "base/error.hpp"
#include "base/text.hpp"
#include "task/scanner.hpp"

namespace hone {

using Number = std::variant<std::int64_t, double>;
using Scope = std::map<std::string, Number, std::less<>>;

double to_real(const Number& number);

struct ExpressionNode;

/// One of C's expressions. Every failure, in parsing or in evaluating, is a `BadInput` at the expression's location.
class Expression {
 public:
  static constexpr int kDeepestNesting = 64;

  Expression() : Expression(0) {}
  explicit Expression(std::int64_t constant);

  static Expression parse(std::string_view text, const Location& where);

  /// Reads as much as makes an expression. `>>>` ends one, as it does in a launch.
  static Expression parse(Scanner& scanner);

  /// In 64-bit integers, where overflow is an error.
  std::int64_t integer(const Scope& scope) const;

  /// In real numbers, so that `1 / 2` is 0.5.
  double real(const Scope& scope) const;

  /// In real numbers if it mentions one, else in integers.
  Number natural(const Scope& scope) const;

  bool holds(const Scope& scope) const { return to_real(natural(scope)) != 0; }

  /// The variables that it mentions.
  Strings names() const;

  /// Throws if it mentions a variable that is not `known`.
  void require_known(const Strings& known) const;

  const std::string& text() const { return text_; }
  const Location& where() const { return where_; }

 private:
  std::shared_ptr<const ExpressionNode> root_;
  std::string text_;
  Location where_;
};

}  // namespace hone
