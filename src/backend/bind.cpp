#include "backend/bind.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "backend/operands.hpp"
#include "kernel/source_text.hpp"

namespace hone {
namespace {

bool calls_function(const Step& step) { return step.kind != Step::Kind::zero && step.kind != Step::Kind::constant; }

std::string obstacle_to(const Action& launch, const Symbol& function, const DeviceInfo& device) {
  const double threads = 1.0 * launch.block[0] * launch.block[1] * launch.block[2];
  if (device.most_threads > 0 && threads > device.most_threads)
    return fmt::format("the block has {} threads, but can have {}", threads, device.most_threads);
  if (device.most_threads > 0 && function.most_threads > 0 && threads > function.most_threads) {
    return fmt::format("the block has {} threads, but with {} registers each and its launch bounds it can have {}",
                       threads, function.registers, function.most_threads);
  }
  const auto shared = static_cast<std::int64_t>(launch.bytes) + function.shared_bytes;
  if (device.most_shared_bytes > 0 && shared > device.most_shared_bytes)
    return fmt::format("the block needs {} bytes of shared memory, but can have {}", shared, device.most_shared_bytes);
  return "";
}

void size_launch(const Step& step, const Scope& scope, Action& action) {
  const auto size = [&](const Expression& expression, std::int64_t least) {
    const std::int64_t value = expression.integer(scope);
    if (value >= least && fits(Type::i32, value)) return static_cast<unsigned>(value);
    throw BadInput(step.where, "'{}' is {}, but a launch needs {} to 2^31 - 1 there", expression.text(), value, least);
  };
  for (std::size_t i = 0; i < 3; ++i) {
    action.grid[i] = size(step.grid[i], 1);
    action.block[i] = size(step.block[i], 1);
  }
  action.bytes = size(step.shared_bytes, 0);
}

}  // namespace

Binding::Binding(const Task& task, const Kernel& kernel, const LaunchPlan& plan, const Shape& shape,
                 const DeviceInfo& device, const Scope& scalars)
    : task_(task),
      kernel_(kernel),
      plan_(plan),
      device_(device),
      scope_(plan.scope_at(task.scope_at(shape, scalars), device.processors)),
      macros_(plan.macros_at(scope_)),
      architecture_(device.architecture + (kernel.architecture ? kernel.architecture->suffix : "")) {}

BuildJob Binding::build_job() const {
  BuildJob job{.language = kernel_.language,
               .host_code = kernel_.runs_host_code(),
               .source = source_to_build(kernel_, task_.types, macros_),
               .flags = flags_with(kernel_.flags, plan_.params),
               .architecture = architecture_};
  for (const LaunchPlan::Call& step : plan_.steps) {
    Symbol symbol{.name = substitute(step.symbol, macros_), .is_function = calls_function(step), .where = step.where};
    for (const LaunchPlan::Operand& operand : step.operands) symbol.parameters.push_back(parameter_for(operand));
    job.symbols.push_back(symbol);
  }
  return job;
}

void Binding::for_each_call(
    const std::function<void(const LaunchPlan::Call&, std::size_t, const Scope&)>& visit) const {
  plan_.loops.unroll(plan_.steps.size(), scope_, [&](std::size_t place, const Scope& scope) {
    if (!is_idle(plan_.steps[place], scope)) visit(plan_.steps[place], place, scope);
  });
}

std::string Binding::launch_obstacle(const Binary* binary) const {
  std::string first;
  for_each_call([&](const Step& step, std::size_t place, const Scope& scope) {
    if (step.kind != Step::Kind::launch || !first.empty()) return;
    Action launch;
    size_launch(step, scope, launch);
    const std::string obstacle = obstacle_to(launch, binary != nullptr ? binary->symbols.at(place) : Symbol(), device_);
    if (!obstacle.empty()) first = fmt::format("{}: cannot launch: {}", to_string(step.where), obstacle);
  });
  return first;
}

std::vector<Action> Binding::actions(const Binary& binary, const Strings& buffers,
                                     const std::vector<std::size_t>& sizes) const {
  std::vector<Action> actions;
  for_each_call([&](const LaunchPlan::Call& step, std::size_t place, const Scope& scope) {
    Action action{.kind = step.kind, .symbol = place};
    const std::vector<Parameter>& parameters = binary.symbols.at(place).parameters;
    if (parameters.size() != step.operands.size()) {
      throw BadInput(step.where, "{} passes {}, but {} takes {}", to_string(step.kind),
                     count_of(step.operands.size(), "argument"), step.symbol, parameters.size());
    }
    action.operands = bind_operands({task_, plan_, scope, buffers}, step, parameters);
    if (step.kind == Step::Kind::launch) size_launch(step, scope, action);
    if (!calls_function(step)) action.bytes = sizes.at(action.operands[0].bits);
    actions.push_back(action);
  });
  return actions;
}

Strings Binding::width_notes(const Binary& binary) const {
  Strings notes;
  for (std::size_t i = 0; i < plan_.steps.size(); ++i)
    add_width_notes(notes, task_, plan_.steps[i], plan_.steps[i].operands, binary.symbols.at(i).parameters);
  return notes;
}

/// Where a tensor is empty, a launch may have no threads and a `zero` no bytes. Drivers refuse both.
bool Binding::is_idle(const Step& step, const Scope& scope) const {
  const auto is_empty = [&](const Argument& argument) { return element_count(argument, scope_) == 0; };
  if (std::ranges::none_of(task_.arguments, is_empty)) return false;
  if (!calls_function(step)) {
    const Argument* tensor = find_named(task_.arguments, step.arguments[0].text());
    return tensor != nullptr && is_empty(*tensor);
  }
  const auto is_zero = [&](const Expression& size) { return size.integer(scope) == 0; };
  return std::ranges::any_of(step.grid, is_zero) || std::ranges::any_of(step.block, is_zero);
}

std::string incompatibility(const Kernel& kernel, const DeviceInfo& device) {
  if (!runs_on(kernel, device.backend))
    return fmt::format("it needs --device {}, not {}", best_backend_for(kernel).name(), device.id);
  if (const Expression* unmet = unmet_requirement(kernel.requirements, {}))
    return fmt::format("its `require {}` does not hold; choose another type with --type", unmet->text());
  const int present = device.architecture.starts_with("sm_") ? std::stoi(device.architecture.substr(3)) : 0;
  if (!kernel.maps.empty() && present < 90)
    return fmt::format("its `map` needs sm_90 or later, and {} is {}", device.id, device.architecture);
  if (!kernel.architecture) return "";
  const auto& [needed, suffix, or_later] = *kernel.architecture;
  const bool same_family = suffix == "f" && present / 10 == needed / 10;
  if (present == needed || (present > needed && (or_later || same_family))) return "";
  return fmt::format("it needs sm_{}{}{}, and {} is {}", needed, suffix, or_later ? " or later" : "", device.id,
                     device.architecture);
}

}  // namespace hone
