#include "kernel/launch_plan.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace hone {
namespace {

LaunchPlan::Operand resolve_operand(const Expression& argument, const TaskInterface& task, const Kernel& kernel,
                                    const Scope& numbers) {
  using Kind = LaunchPlan::Operand::Kind;
  if (const std::string base = base_of_sum(argument); !base.empty() && !numbers.contains(base)) {
    return {.kind = Kind::buffer,
            .value = Expression::variable(base, argument.where()),
            .offset = Expression::parse('0' + argument.text().substr(base.size()), argument.where())};
  }
  if (!argument.is_variable()) return {Kind::number, argument.typed(numbers)};
  const Expression value = Expression::variable(argument.root().variable, argument.where()).typed(numbers);
  const std::string& name = value.text();
  if (const TensorMap* map = find_named(kernel.maps, name))
    return {.kind = Kind::tensor_map, .value = value, .map = *map};
  if (!numbers.contains(name))
    return {name == "stream" ? Kind::stream : name == "nullptr" ? Kind::null : Kind::buffer, value};
  const Argument* scalar = find_named(task.arguments, name);
  return scalar != nullptr ? LaunchPlan::Operand{Kind::scalar, value, scalar->type}
                           : LaunchPlan::Operand{Kind::number, value};
}

/// Takes the operands that stand within the braces from the start of `rest`.
LaunchPlan::Operand grouped(const Braces& braces, std::span<const LaunchPlan::Operand>& rest) {
  if (braces.members.empty()) return std::exchange(rest, rest.subspan(1)).front();
  LaunchPlan::Operand structure{.kind = LaunchPlan::Operand::Kind::structure};
  for (const Braces& member : braces.members) structure.members.push_back(grouped(member, rest));
  return structure;
}

}  // namespace

LaunchPlan make_plan(const TaskInterface& task, const Kernel& kernel, const Params& params, int alignment) {
  LaunchPlan plan{.params = params,
                  .constants = with_params({}, kernel, params),
                  .scratch = kernel.scratch,
                  .loops = kernel.loops,
                  .alignment = alignment};
  Scope numbers = plan.constants;
  numbers.merge(task.number_types());
  for (const Definition& definition : kernel.definitions) {
    const Expression value = definition.value.typed(numbers);
    plan.defines.push_back({definition.name, value});
    numbers[definition.name] = value.is_real() ? Number(0.0) : Number(0);
  }
  for (const Expression& requirement : kernel.requirements) plan.requirements.push_back(requirement.typed(numbers));
  for (const ForLoop& loop : kernel.loops.all()) numbers[loop.name] = 0;
  for (const Step& step : kernel.steps) {
    std::vector<LaunchPlan::Operand> operands;
    for (const Expression& argument : step.arguments)
      operands.push_back(resolve_operand(argument, task, kernel, numbers));
    std::span<const LaunchPlan::Operand> rest = operands;
    plan.steps.push_back({step, step.parameters.empty() ? operands : grouped({step.parameters}, rest).members});
  }
  return plan;
}

Scope LaunchPlan::scope_at(Scope sizes, int processors) const {
  sizes.insert(constants.begin(), constants.end());
  sizes["SM_COUNT"] = std::int64_t{processors};
  for (const auto& [name, value] : defines) sizes[name] = value.value(sizes);
  return sizes;
}

const Expression* LaunchPlan::excludes(const Scope& sizes, int processors) const {
  Scope known = LaunchPlan{.constants = constants}.scope_at(sizes, processors);
  for (const auto& [name, value] : defines) {
    try {
      known[name] = value.value(known);
    } catch (const BadInput&) {
      // A requirement may be what guards it from dividing by zero. If none does, `scope_at` reports it.
    }
  }
  return unmet_requirement(requirements, known);
}

Params LaunchPlan::macros_at(const Scope& scope) const {
  Params macros = params;
  for (const Definition& define : defines) macros.push_back({define.name, macro_text(scope.at(define.name))});
  return macros;
}

std::vector<Expression> LaunchPlan::size_requirements() const {
  std::vector<Expression> found = requirements;
  std::erase_if(found, [&](const Expression& requirement) { return requirement.is_known_in(constants); });
  return found;
}

bool LaunchPlan::has_step(Step::Kind kind) const { return std::ranges::find(steps, kind, &Step::kind) != steps.end(); }

const Argument& LaunchPlan::buffer_named(const TaskInterface& task, const std::string& name) const {
  const Argument* own = find_named(scratch, name);
  return own != nullptr ? *own : *find_named(task.arguments, name);
}

std::string macro_text(const Number& value) {
  return std::holds_alternative<double>(value) ? fmt::format("{:#}", to_real(value))
                                               : std::to_string(std::get<0>(value));
}

}  // namespace hone
