#include "task/task.hpp"

#include <algorithm>

namespace hone {
namespace {

/// A range that starts at zero may leave a tensor empty. An extent that is zero or negative for another reason marks a
/// size that is too small, as that of an image below a filter's.
bool is_empty_by_a_zero(const Argument& tensor, const Task& task, const Shape& shape) {
  const auto is_zero_range = [&](const Size& size) {
    return size.value == 0 && find_named(task.axes, size.name)->is_range();
  };
  const std::vector<std::int64_t> extents = extents_of(tensor, task.scope_at(shape));
  return std::ranges::min(extents) == 0 && std::ranges::any_of(shape, is_zero_range);
}

}  // namespace

std::optional<double> roundoff_of(const std::string& precision) {
  static const std::map<std::string, double> kRoundoffs = {{"f64", 0x1p-53}, {"f32", 0x1p-24}, {"tf32", 0x1p-11},
                                                           {"f16", 0x1p-11}, {"bf16", 0x1p-8}, {"e4m3", 0x1p-4},
                                                           {"e5m2", 0x1p-3}};
  return kRoundoffs.contains(precision) ? std::optional(kRoundoffs.at(precision)) : std::nullopt;
}

std::string Task::objection_to(const Shape& shape) const {
  try {
    for (const Expression& requirement : requirements) {
      if (!requirement.holds(scope_of(shape))) return fmt::format("it fails the task's `{}`", requirement.text());
    }
    const Scope scope = scope_at(shape);
    for (const Argument& argument : arguments) {
      if (element_count(argument, scope) < 1 && !is_empty_by_a_zero(argument, *this, shape))
        return fmt::format("it leaves '{}' empty", argument.name);
      for (const auto& [dimension, count] : argument.used) {
        if (count.integer(scope) < 0 || count.integer(scope) > argument.extents[dimension].integer(scope))
          return fmt::format("'{}' has no room for its {}", argument.name, extent_texts(argument)[dimension]);
      }
    }
    for (const InputRule& rule : input_rules) {
      const InputRule* applied = rule_at(input_rules, rule.name, shape);
      if (applied == nullptr) return fmt::format("'{}' has values only at the [[shapes]]", rule.name);
      if (applied != &rule) continue;
      // Floating-point values can be reused at any size. Integers may be indices, right only where they were made.
      const Argument& input = *find_named(arguments, rule.name);
      if (!rule.stored || is_floating(input.type) || rule.stored->extents == extents_of(input, scope)) continue;
      return fmt::format("the file for '{}' has another shape", input.name);
    }
    return "";
  } catch (const BadInput& error) {
    return error.what();
  }
}

Shape Task::checked_shape(const Shape& given, const Location& where) const {
  Shape shape = complete_shape(axes, given, where);
  const std::string objection = objection_to(shape);
  if (!objection.empty()) throw BadInput(where, "choose another shape than {}: {}", to_string(shape), objection);
  return shape;
}

Strings Task::summed_inputs() const {
  Strings names = names_of(arguments);
  std::erase_if(names, [&](const std::string& name) { return !bytes || !contains(bytes->names(), name_of_sum(name)); });
  return names;
}

double Task::bytes_at(const Shape& shape, const Scope& sums) const {
  Scope scope = scope_at(shape);
  for (const std::string& input : summed_inputs())
    scope[name_of_sum(input)] = sums.contains(input) ? sums.at(input) : 0;
  if (bytes) return bytes->real(scope);
  double total = 0;
  for (const Argument& tensor : tensors())
    total += byte_count(tensor, scope) * used_share(tensor, scope) * (tensor.role == Role::inout ? 2 : 1);
  return total;
}

double Task::flops_at(const Shape& shape) const { return flops ? flops->real(scope_at(shape)) : 0; }

}  // namespace hone
