// What the expression parser hands to the evaluator.
#pragma once

#include <string>
#include <vector>

#include "task/expression.hpp"

namespace hone {

// clang-format off
enum class Operation {
  constant, variable, negate, logical_not, choose,
  logical_or, logical_and, bit_or, bit_and, equal, unequal, less, at_most, greater, at_least,
  shift_left, shift_right, add, subtract, multiply, divide, remainder,
  cdiv, min, max, log2, sqrt,
};
// clang-format on

struct ExpressionNode {
  Operation operation = Operation::constant;
  std::vector<ExpressionNode> operands;
  Number constant;
  std::string variable;
};

ExpressionNode parse_expression_tree(Scanner& scanner);

}  // namespace hone
