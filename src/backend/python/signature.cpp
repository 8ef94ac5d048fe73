#include "backend/python/signature.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backend/python/interpreter.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

Json describe_scalar(const Argument& scalar, const Scope& scope) {
  const Number value = scope.at(scalar.name);
  // The value is the one that a compiled kernel would get. It travels as text, since JSON has no infinities.
  const std::string text = is_floating(scalar.type)
                               ? fmt::format("{}", decode(scalar.type, encode(scalar.type, to_real(value))))
                               : to_text(to_json(value));
  return {{"name", scalar.name}, {"role", "in"}, {"dtype", to_string(scalar.type)}, {"value", text}};
}

Json describe_tensor(const Typed& buffer, const Argument* like, const Scope& scope) {
  const bool is_itself = like != nullptr && like->name == buffer.name;
  return {{"name", buffer.name},
          {"role", to_string(is_itself ? like->role : Role::scratch)},
          {"dtype", to_string(buffer.type)},
          {"shape", like != nullptr ? Json(extents_of(*like, scope)) : Json::array({buffer.count})}};
}

const Argument* model_for(const std::string& buffer, const Task& task, const LaunchPlan& plan) {
  if (const Argument* scratch = find_named(plan.scratch, buffer)) return scratch;
  for (const std::string_view prefix : {"", "expected_", "initial_"}) {
    const Argument* argument =
        buffer.starts_with(prefix) ? find_named(task.arguments, buffer.substr(prefix.size())) : nullptr;
    if (argument != nullptr) return argument;
  }
  return nullptr;
}

std::string rehearsals_at(const std::vector<Shape>& shapes, const Task& task, const LaunchPlan& plan,
                          const DeviceInfo& device) {
  std::vector<Typed> buffers;
  for (const std::vector<Argument>& tensors : {task.tensors(), plan.scratch}) {
    for (const Argument& tensor : tensors) buffers.push_back({tensor.name, tensor.type});
  }
  Strings calls;
  for (const Shape& shape : shapes) {
    try {
      const Scope scope = plan.scope_at(task.scope_at(shape), device.processors);
      if (unmet_requirement(plan.requirements, scope) == nullptr)
        calls.push_back(python_signature(task, plan, scope, device, buffers));
    } catch (const BadInput&) {
      // The real call at that shape reports it.
    }
  }
  return "[" + join(calls) + "]";
}

}  // namespace

BuildJob python_job(const Task& task, const Kernel& kernel, const LaunchPlan& plan, const Params& macros,
                    const DeviceInfo& device, const std::vector<Shape>& shapes) {
  const SourceWithMacros text = assign_macros(kernel.source, macros);
  BuildJob job{.language = Language::python,
               .source = to_text({{"name", kernel.name},
                                  {"path", fs::absolute(kernel.files.at(0))},
                                  {"source", text.source},
                                  {"macros", text.missing},
                                  {"modules", kernel.modules},
                                  {"architecture", device.architecture},
                                  {"python", python_install().fingerprint}})};
  if (kernel.with_modules().find("cpp_extension") != std::string::npos) job.rehearsals = "[]";
  // With `define` lines each shape has a build of its own, and no other shape's calls apply.
  if (device.is_gpu && imports(kernel.with_modules(), "triton") && kernel.definitions.empty())
    job.rehearsals = rehearsals_at(shapes, task, plan, device);
  return job;
}

/// An entry that passes just the task's arguments has no operands, which leaves the binding to the function's own
/// parameters.
Json python_step(const LaunchPlan::Call& step, const TaskInterface& task,
                 const std::function<Json(const Expression&)>& number) {
  Strings texts;
  Json operands = Json::array();
  for (const LaunchPlan::Operand& operand : step.operands) {
    texts.push_back(operand.value.text());
    operands.push_back(operand.kind == LaunchPlan::Operand::Kind::number ? number(operand.value)
                                                                         : Json(operand.name()));
  }
  const bool is_usual = step.kind == Step::Kind::entry && texts == names_of(task.arguments);
  return {{"kind", to_string(step.kind)}, {"function", step.symbol}, {"operands", is_usual ? Json() : operands}};
}

std::string python_signature(const Task& task, const LaunchPlan& plan, const Scope& scope, const DeviceInfo& device,
                             const std::vector<Typed>& buffers) {
  const auto is_widened = [&](const Typed& buffer) {
    const Argument* argument = find_named(task.arguments, buffer.name);
    return argument != nullptr && argument->type != buffer.type;
  };
  Json signature = {{"device", device.backend},
                    {"index", device.index},
                    {"task_folder", fs::weakly_canonical(fs::absolute(task.folder / "."))},
                    {"tf32", task.roundoff >= roundoff_of("tf32")},
                    {"widened", std::ranges::any_of(buffers, is_widened)},
                    {"axes", Json::object()},
                    {"arguments", Json::array()}};
  for (const Axis& axis : task.axes) signature["axes"][axis.name] = to_json(scope.at(axis.name));
  for (const Argument& argument : task.arguments) {
    if (!argument.is_tensor()) signature["arguments"].push_back(describe_scalar(argument, scope));
    if (const Typed* buffer = find_named(buffers, argument.name))
      signature["arguments"].push_back(describe_tensor(*buffer, &argument, scope));
  }
  for (const Typed& buffer : buffers) {
    if (find_named(task.arguments, buffer.name) == nullptr)
      signature["arguments"].push_back(describe_tensor(buffer, model_for(buffer.name, task, plan), scope));
  }
  const auto value_of = [&](const Expression& number) { return to_json(number.value(scope)); };
  for (const LaunchPlan::Call& step : plan.steps) signature["steps"].push_back(python_step(step, task, value_of));
  return to_text(signature);
}

}  // namespace hone
