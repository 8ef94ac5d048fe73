#include "formula/functions.hpp"

#include <algorithm>

namespace hone {

const std::vector<FormulaFunction>& formula_functions() {
  static const std::vector<FormulaFunction> kFunctions = {
      {"exp", {"x"}, "", true},
      {"expm1", {"x"}, "", true},
      {"log", {"x"}, "", true},
      {"log1p", {"x"}, "", true},
      {"tanh", {"x"}, "", true},
      {"erf", {"x"}, "", true},
      {"erfc", {"x"}},
      {"sqrt", {"x"}},
      {"pow", {"x", "y"}},
      {"sin", {"x"}},
      {"cos", {"x"}},
      {"tan", {"x"}},
      {"asin", {"x"}},
      {"acos", {"x"}},
      {"atan", {"x"}},
      {"atan2", {"y", "x"}},
      {"sinh", {"x"}},
      {"cosh", {"x"}},
      {"asinh", {"x"}},
      {"acosh", {"x"}},
      {"atanh", {"x"}},
      {"hypot", {"x", "y"}},
      {"copysign", {"x", "y"}},
      {"fabs", {"x"}},
      {"fmod", {"x", "y"}},
      {"floor", {"x"}},
      {"ceil", {"x"}},
      {"trunc", {"x"}},
      {"rint", {"x"}},
      {"round", {"x"}, "rint(x)"},
      {"cdiv", {"a", "b"}, "(a + b - 1) // b"},
      {"clamp", {"x", "low", "high"}, "min(max(x, low), high)"},
      {"isnan", {"x"}, "x != x"},
      {"square", {"x"}, "x * x"},
      {"rsqrt", {"x"}, "1 / sqrt(x)"},
      {"exp2", {"x"}, "exp(x * 0.6931471805599453)"},
      {"log2", {"x"}, "log(x) * 1.4426950408889634"},
      {"relu", {"x"}, "max(x, 0)"},
      {"sigmoid", {"x"}, "1 / (1 + exp(-x))"},
      {"silu", {"x"}, "x / (1 + exp(-x))"},
      {"softplus", {"x"}, "max(x, 0) + log1p(exp(-abs(x)))"},
      {"gelu", {"x"}, "0.5 * x * (1 + erf(x * 0.7071067811865476))"},
      // 1 + tanh(u) is 2 / (1 + exp(-2 u)).
      {"gelu_tanh", {"x"}, "x / (1 + exp(x * (-1.5957691216057308 - 0.07135481627260025 * x * x)))"},
  };
  return kFunctions;
}

const std::vector<Reducer>& reducers() {
  static const std::vector<Reducer> kReducers = {
      {"sum", Operation::add, "Add"},
      {"prod", Operation::multiply, "Multiply"},
      {"max", Operation::max, "Maximum"},
      {"min", Operation::min, "Minimum"},
      {"argmax", Operation::max, "ArgMax", true},
      {"argmin", Operation::min, "ArgMin", true},
  };
  return kReducers;
}

Term Reducer::identity(ValueKind kind) const {
  if (operation == Operation::add || operation == Operation::multiply) {
    const std::int64_t value = operation == Operation::add ? 0 : 1;
    return kind == ValueKind::real ? real_constant(static_cast<double>(value)) : value;
  }
  if (kind == ValueKind::real) return real_constant(operation == Operation::max ? -infinity() : infinity());
  return operation == Operation::max ? INT64_MIN : INT64_MAX;
}

const Reducer& reducer_of(const Term& reduction) { return *find_named(reducers(), reduction->name); }

Term reduction_of(const std::string& reducer, const Terms& indices, const Term& body) {
  TermNode node{Operation::reduction, std::max(body->kind, ValueKind::integer), indices, reducer};
  node.operands.push_back(body);
  if (find_named(reducers(), reducer)->gives_position) {
    node.kind = ValueKind::integer;
    node.span = {0, product_of(extents_of(indices))->span.high};
  }
  return Term(std::move(node));
}

Terms indices_of(const Term& reduction) { return {reduction->operands.begin(), reduction->operands.end() - 1}; }

}  // namespace hone
