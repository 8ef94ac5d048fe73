#include "export/description.hpp"

#include <nlohmann/json.hpp>

#include "backend/operands.hpp"
#include "backend/python/signature.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

/// A number, a name, or a list of an operation and its operands.
Json tree_json(const ExpressionNode& node) {
  if (node.operation == Operation::constant) return to_json(node.constant);
  if (node.operation == Operation::variable) return node.variable;
  Json list = Json::array({to_string(node.operation)});
  for (const ExpressionNode& operand : node.operands) list.push_back(tree_json(operand));
  return list;
}

Json expression_json(const Expression& expression) {
  return {{"text", expression.text()}, {"real", expression.is_real()}, {"tree", tree_json(expression.root())}};
}

template <class Value, class Convert>
Json json_list(const std::vector<Value>& values, const Convert& convert) {
  Json list = Json::array();
  for (const Value& value : values) list.push_back(convert(value));
  return list;
}

Json argument_json(const Argument& argument) {
  return {{"name", argument.name},
          {"role", to_string(argument.role)},
          {"type", to_string(argument.type)},
          {"extents", json_list(argument.extents, expression_json)},
          {"value", expression_json(argument.value)},
          {"zeroed", argument.zeroed}};
}

Json axis_json(const Axis& axis) {
  if (axis.derived) return {{"name", axis.name}, {"derived", expression_json(*axis.derived)}};
  if (!axis.is_range()) return {{"name", axis.name}, {"values", axis.listed}};
  return {{"name", axis.name}, {"min", axis.min}, {"max", axis.max}, {"step", axis.step}};
}

Json task_json(const TaskInterface& task) {
  return {{"arguments", json_list(task.arguments, argument_json)},
          {"axes", json_list(task.axes, axis_json)},
          {"requirements",
           json_list(task.requirements, [](const Expression& line) { return expression_json(line.typed({})); })}};
}

Json plan_json(const LaunchPlan& plan) {
  Json json = {{"alignment", plan.alignment},
               {"constants", Json::object()},
               {"defines", Json::object()},
               {"requirements", json_list(plan.requirements, expression_json)},
               {"scratch", json_list(plan.scratch, argument_json)},
               {"steps", Json::array()}};
  for (const auto& [name, value] : plan.constants) json["constants"][name] = to_json(value);
  for (const auto& [name, value] : plan.defines) json["defines"][name] = expression_json(value);
  return json;
}

/// A buffer's name, null, a tensor map, or an expression.
Json operand_json(const LaunchPlan::Operand& operand) {
  using Kind = LaunchPlan::Operand::Kind;
  if (const std::optional<TensorMap>& map = operand.map) {
    return {{"map", map->tensor.name},
            {"type", to_string(map->tensor.type)},
            {"extents", json_list(map->extents, expression_json)},
            {"tile", json_list(map->tile, expression_json)}};
  }
  return operand.kind == Kind::buffer ? Json(operand.name())
         : operand.kind == Kind::null ? Json()
                                      : expression_json(operand.value);
}

Json launch_json(const LaunchPlan::Call& step) {
  std::vector<Expression> sizes = step.grid;
  append(sizes, step.block);
  sizes.push_back(step.shared_bytes);
  return {{"sizes", json_list(sizes, expression_json)}, {"operands", json_list(step.operands, operand_json)}};
}

Json loop_json(const ForLoop& loop) {
  return {
      {"index", loop.name}, {"count", expression_json(loop.extent)}, {"first", loop.first}, {"end", loop.end.value()}};
}

Json cuda_variant_json(const Manifest& manifest, const Manifest::Entry& variant) {
  const auto [kernel, plan] = plan_of(manifest.task, variant);
  Json json = plan_json(plan);
  json.update({{"steps", json_list(plan.steps, launch_json)},
               {"loops", json_list(plan.loops.all(), loop_json)},
               {"place", &variant - manifest.variants.data()}});
  return json;
}

Json python_variant_json(const TaskInterface& task, const Manifest::Entry& variant) {
  const auto [kernel, plan] = plan_of(task, variant);
  Params lookups;
  for (const Definition& define : plan.defines)
    lookups.push_back({define.name, fmt::format("(hone_defines['{}'])", define.name)});
  const SourceWithMacros text = assign_macros(kernel->source, lookups);
  Json json = plan_json(plan);
  json.update(
      {{"steps", json_list(plan.steps, [&](const auto& step) { return python_step(step, task, expression_json); })},
       {"file", variant.source},
       {"source", text.source},
       {"macros", text.missing},
       {"modules", kernel->modules},
       {"uses_pytorch", kernel->runtime(false) == Runtime::pytorch}});
  return json;
}

}  // namespace

std::string describe_task(const TaskInterface& task) { return to_text(task_json(task)); }

std::string describe_export(const Manifest& manifest) {
  Json json = task_json(manifest.task);
  json["variants"] = json_list(manifest.variants, [&](const Manifest::Entry& variant) {
    if (language_of(variant.source) == Language::python) return python_variant_json(manifest.task, variant);
    return variant.text.empty() ? plan_json(variant.selection) : cuda_variant_json(manifest, variant);
  });
  return to_text(json);
}

std::string describe_functions(const LaunchPlan& plan, const Binary& binary) {
  Json functions = Json::array();
  for (std::size_t i = 0; i < plan.steps.size(); ++i) {
    const Symbol& symbol = binary.symbols.at(i);
    Strings types;
    for (std::size_t j = 0; j < symbol.parameters.size(); ++j) {
      const LaunchPlan::Operand& operand = plan.steps[i].operands.at(j);
      const std::optional<Type> type = operand.map ? std::nullopt : type_passed(operand, symbol.parameters[j]);
      types.push_back(type ? to_string(*type) : "pointer");
    }
    functions.push_back(symbol.is_function ? Json{{"name", symbol.name}, {"parameters", types}} : Json());
  }
  return to_text({{"functions", functions}});
}

}  // namespace hone
