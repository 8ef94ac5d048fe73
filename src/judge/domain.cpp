#include "judge/domain.hpp"

#include <algorithm>
#include <cmath>

namespace hone {

Domain domain_of(const InputRule& rule, Type type, const Scope& scope) {
  using Law = Fill::Law;
  const bool is_index = rule.kind == InputRule::Kind::index;
  const double first = is_index ? 0 : rule.parameters[0].real(scope);
  const double second =
      is_index ? static_cast<double>(rule.parameters[0].integer(scope)) - 1 : rule.parameters[1].real(scope);
  if (rule.kind == InputRule::Kind::normal) return {Law::normal, first, second, first - 3 * second, first + 3 * second};

  const auto holds = [&](double value) {
    return is_floating(type) || decode(type, encode(type, value)) == std::round(value);
  };
  if (second < first || !holds(first) || !holds(second)) {
    throw BadInput(rule.where, "'{}' cannot be drawn from {} to {} as {}; correct the rule or the type", rule.name,
                   first, second, to_string(type));
  }
  if (is_floating(type) && !is_index) return {Law::uniform, first, second - first, first, second};
  Domain domain{Law::whole_numbers, first, second - first + 1, first, second};
  for (std::size_t i = 1; is_index && i < rule.parameters.size(); ++i) {
    if (holds(domain.extras.emplace_back(rule.parameters[i].integer(scope)))) continue;
    throw BadInput(rule.where, "'{}' cannot hold {} as {}; correct the rule or the type", rule.name,
                   domain.extras.back(), to_string(type));
  }
  return domain;
}

bool is_generated(const Task& task, const std::string& input) {
  return task.generate && task.generate->may_write(input);
}

Strings unbounded_inputs(const Task& task) {
  Strings names;
  for (const Argument& input : task.arguments) {
    if (input.is_input() && is_floating(input.type) && find_named(task.input_rules, input.name) == nullptr &&
        !is_generated(task, input.name))
      names.push_back(input.name);
  }
  return names;
}

bool may_negate(const Task& task, const std::string& input) {
  return !is_generated(task, input) && std::ranges::all_of(task.input_rules, [&](const InputRule& rule) {
    return rule.name != input || (rule.kind == InputRule::Kind::normal && rule.parameters[0].text() == "0");
  });
}

}  // namespace hone
