#include "backend/bind.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "task/bake.hpp"

namespace hone {
namespace {

using Kind = Parameter::Kind;

constexpr Parameter kMapParameter = {Kind::other, 128};

Parameter parameter_for(Type type) {
  if (type == Type::boolean) return {Kind::boolean, 1};
  if (is_floating(type)) return {size_of(type) >= 4 ? Kind::floating : Kind::other, size_of(type)};
  return {is_signed(type) ? Kind::integer : Kind::natural, size_of(type)};
}

std::optional<Type> type_of(const Parameter& parameter) {
  for (const std::string& name : type_names()) {
    const Type type = parse_type(name).value();
    const Parameter own = parameter_for(type);
    if (own.kind != Kind::other && own.kind == parameter.kind && own.size == parameter.size) return type;
  }
  return std::nullopt;
}

std::string describe(const Parameter& parameter) {
  if (parameter.kind == Kind::pointer) return "a pointer";
  const std::optional<Type> type = type_of(parameter);
  return type ? "of type " + to_string(*type) : fmt::format("a class of {}", count_of(parameter.size, "byte"));
}

const char* verb_of(const Step& step) {
  return step.kind == Step::Kind::launch ? "launch" : step.kind == Step::Kind::entry ? "entry" : "setup";
}

bool calls_function(const Step& step) { return step.kind != Step::Kind::zero && step.kind != Step::Kind::constant; }

std::size_t index_in(const Strings& names, const std::string& name) {
  return std::ranges::find(names, name) - names.begin();
}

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

}  // namespace

Binding::Binding(const Task& task, const Kernel& kernel, const Params& params, const Shape& shape,
                 const DeviceInfo& device, const Scope& scalars)
    : task_(task),
      kernel_(kernel),
      device_(device),
      scope_(kernel_scope(task, kernel, params, shape, device.processors, scalars)),
      macros_(params),
      architecture_(device.architecture + (kernel.architecture ? kernel.architecture->suffix : "")) {
  for (const Definition& definition : kernel.definitions) {
    const Number value = scope_.at(definition.name);
    const bool is_real = std::holds_alternative<double>(value);
    macros_.push_back(
        {definition.name, is_real ? fmt::format("{:#}", to_real(value)) : std::to_string(std::get<0>(value))});
  }
}

BuildJob Binding::build_job() const {
  BuildJob job{.language = kernel_.language,
               .host_code = kernel_.runs_host_code(),
               .source = source_to_build(kernel_, task_.types, macros_),
               .flags = kernel_.flags,
               .architecture = architecture_};
  for (const Step& step : kernel_.steps) {
    Symbol symbol{.name = substitute(step.symbol, macros_), .is_function = calls_function(step), .where = step.where};
    for (const Expression& argument : step.arguments) symbol.parameters.push_back(natural_parameter(argument));
    job.symbols.push_back(symbol);
  }
  return job;
}

std::string Binding::launch_obstacle(const Binary* binary) const {
  for (std::size_t i = 0; i < kernel_.steps.size(); ++i) {
    const Step& step = kernel_.steps[i];
    if (step.kind != Step::Kind::launch || is_idle(step)) continue;
    Action launch;
    size_launch(step, launch);
    const std::string obstacle = obstacle_to(launch, binary != nullptr ? binary->symbols.at(i) : Symbol(), device_);
    if (!obstacle.empty()) return fmt::format("{}: cannot launch: {}", to_string(step.where), obstacle);
  }
  return "";
}

std::vector<Action> Binding::actions(const Binary& binary, const Strings& buffers,
                                     const std::vector<std::size_t>& sizes) const {
  std::vector<Action> actions;
  for (const Step& step : kernel_.steps) {
    if (is_idle(step)) continue;
    Action action{.kind = step.kind, .symbol = static_cast<std::size_t>(&step - kernel_.steps.data())};
    const std::vector<Parameter>& parameters = binary.symbols.at(action.symbol).parameters;
    if (parameters.size() != step.arguments.size()) {
      throw BadInput(step.where, "{} passes {}, but {} takes {}", verb_of(step),
                     count_of(step.arguments.size(), "argument"), step.symbol, parameters.size());
    }
    for (std::size_t i = 0; i < parameters.size(); ++i)
      action.operands.push_back(operand(step, i, parameters[i], buffers));
    if (step.kind == Step::Kind::launch) size_launch(step, action);
    if (!calls_function(step)) action.bytes = sizes.at(action.operands[0].bits);
    actions.push_back(action);
  }
  return actions;
}

/// Where a tensor is empty, a launch may have no threads and a `zero` no bytes. Drivers refuse both.
bool Binding::is_idle(const Step& step) const {
  const auto is_empty = [&](const Argument& argument) { return element_count(argument, scope_) == 0; };
  if (std::ranges::none_of(task_.arguments, is_empty)) return false;
  if (!calls_function(step)) {
    const Argument* tensor = find_named(task_.arguments, step.arguments[0].text());
    return tensor != nullptr && is_empty(*tensor);
  }
  const auto is_zero = [&](const Expression& size) { return size.integer(scope_) == 0; };
  return std::ranges::any_of(step.grid, is_zero) || std::ranges::any_of(step.block, is_zero);
}

bool Binding::is_pointer(const Expression& argument) const {
  // A bare name that is no number is a buffer, `stream` or `nullptr`.
  return argument.names() == Strings{argument.text()} && !scope_.contains(argument.text());
}

Parameter Binding::natural_parameter(const Expression& argument) const {
  if (find_named(kernel_.maps, argument.text()) != nullptr) return kMapParameter;
  if (is_pointer(argument)) return {Kind::pointer, 8};
  if (const Argument* scalar = find_named(task_.arguments, argument.text())) return parameter_for(scalar->type);
  return parameter_for(std::holds_alternative<double>(argument.natural(scope_)) ? Type::f32 : Type::i64);
}

Operand Binding::operand(const Step& step, std::size_t place, const Parameter& parameter,
                         const Strings& buffers) const {
  const Expression& argument = step.arguments[place];
  const std::string& text = argument.text();
  const auto misfit = [&](const std::string& what) {
    return BadInput(step.where, "{} passes {} ({}) as argument {}, but that parameter of {} is {}", verb_of(step), text,
                    what, place + 1, step.symbol, describe(parameter));
  };
  if (const TensorMap* map = find_named(kernel_.maps, text)) {
    if (parameter.kind != kMapParameter.kind || parameter.size != kMapParameter.size) throw misfit("a tensor map");
    return {Operand::Kind::buffer, index_in(buffers, map->tensor.name), tiling_of(*map, scope_)};
  }
  if (is_pointer(argument)) {
    if (parameter.kind != Kind::pointer) throw misfit("a pointer");
    if (text == "nullptr") return {};
    return text == "stream" ? Operand{Operand::Kind::stream} : Operand{Operand::Kind::buffer, index_in(buffers, text)};
  }

  const Number value = argument.natural(scope_);
  std::optional<Type> type = type_of(parameter);
  if (const Argument* scalar = find_named(task_.arguments, text)) {
    // A narrow floating-point scalar goes to any parameter of its size, as its bits.
    if (natural_parameter(argument).kind == Kind::other && parameter.size == size_of(scalar->type)) type = scalar->type;
  }
  if (!type) throw misfit("a number");
  if (is_floating(*type)) return {.bits = encode(*type, to_real(value))};
  if (std::holds_alternative<double>(value)) throw misfit("a real number");
  if (!fits(*type, std::get<0>(value))) throw misfit(std::to_string(std::get<0>(value)));
  return {.bits = static_cast<std::uint64_t>(std::get<0>(value))};
}

void Binding::size_launch(const Step& step, Action& action) const {
  const auto size = [&](const Expression& expression, std::int64_t least) {
    const std::int64_t value = expression.integer(scope_);
    if (value >= least && fits(Type::i32, value)) return static_cast<unsigned>(value);
    throw BadInput(step.where, "'{}' is {}, but a launch needs {} to 2^31 - 1 there", expression.text(), value, least);
  };
  for (std::size_t i = 0; i < 3; ++i) {
    action.grid[i] = size(step.grid[i], 1);
    action.block[i] = size(step.block[i], 1);
  }
  action.bytes = size(step.shared_bytes, 0);
}

std::string incompatibility(const Kernel& kernel, const DeviceInfo& device) {
  if (!runs_on(kernel, device.backend))
    return fmt::format("it needs --device {}, not {}", best_backend_for(kernel).name(), device.id);
  if (const Expression* unmet = unmet_requirement(kernel, {}))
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
