#include "export/manifest.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "kernel/source_text.hpp"
#include "trial/json.hpp"

namespace hone {
namespace {

Strings texts_of(const std::vector<Expression>& expressions) {
  Strings texts;
  for (const Expression& expression : expressions) texts.push_back(expression.text());
  return texts;
}

Json texts_by_name(const Params& macros) {
  Json json = Json::object();
  for (const auto& [name, value] : macros) json[name] = value;
  return json;
}

Json argument_entry(const Argument& argument) {
  Json entry = {{"name", argument.name}, {"role", to_string(argument.role)}, {"type", to_string(argument.type)}};
  if (argument.is_tensor()) entry.update({{"shape", texts_of(argument.extents)}, {"zeroed", argument.zeroed}});
  for (const auto& [dimension, count] : argument.used) entry["used"][std::to_string(dimension)] = count.text();
  if (!argument.packed.empty()) entry["packed"] = argument.packed;
  if (!argument.may_be.empty()) entry["may_be"] = argument.may_be;
  if (!argument.is_tensor()) entry["value"] = argument.value.text();
  return entry;
}

Json axis_entry(const Axis& axis, bool is_free) {
  Json entry = {{"name", axis.name}, {"free", is_free}};
  if (axis.is_range()) entry.update({{"min", axis.min}, {"max", axis.max}, {"step", axis.step}});
  if (!axis.listed.empty()) entry["values"] = axis.listed;
  if (!is_free) entry["value"] = axis.derived ? axis.derived->text() : std::to_string(axis.listed.front());
  return entry;
}

Argument read_argument(const Json& entry, const Location& where) {
  const std::string name =
      fmt::format("{} {}", entry.at("type").get<std::string>(), entry.at("name").get<std::string>());
  if (!entry.contains("shape"))
    return parse_argument(fmt::format("{} = {}", name, entry.at("value").get<std::string>()), where, {});
  Argument tensor = parse_argument(
      fmt::format("{} {}[{}]", entry.at("role").get<std::string>(), name, join(entry["shape"].get<Strings>())), where,
      {});
  tensor.zeroed = entry.at("zeroed");
  return tensor;
}

Axis read_axis(const Json& entry, const Location& where) {
  Axis axis{.name = entry.at("name"), .listed = entry.value("values", std::vector<std::int64_t>())};
  if (entry.contains("min")) return {axis.name, entry["min"], entry.at("max"), entry.at("step")};
  if (axis.listed.empty()) axis.derived = Expression::parse(entry.at("value").get<std::string>(), where);
  return axis;
}

Manifest::Entry read_variant(const Json& entry, const TaskInterface& task, const Location& where) {
  Kernel lines;
  for (const auto& [name, text] : read_params(entry.value("defines", Json::object())))
    lines.definitions.push_back({name, Expression::parse(text, where)});
  for (const std::string& text : entry.value("conditions", Strings{entry.at("when").get<std::string>()}))
    lines.requirements.push_back(Expression::parse(text, where));
  return {make_plan(task, lines, {}, entry.value("alignment", kFullAlignment)),
          task.folder / fs::path(entry.at("source").get<std::string>()).filename(), read_params(entry.at("params"))};
}

/// Whether a program that has only the driver can follow its lines with little work.
bool has_plain_launches(const Variant& variant) {
  using Kind = LaunchPlan::Operand::Kind;
  const auto is_plain = [](const LaunchPlan::Operand& operand) {
    return !operand.offset && !contains(std::array{Kind::structure, Kind::stream}, operand.kind);
  };
  const Kernel& kernel = *variant.kernel;
  return kernel.language == Language::cuda && kernel.flags.include_folders.empty() &&
         std::ranges::all_of(variant.plan.steps, [&](const LaunchPlan::Call& step) {
           return (step.kind == Step::Kind::launch || step.kind == Step::Kind::zero) &&
                  std::ranges::all_of(step.operands, is_plain);
         });
}

void describe_building(Json& json, const ExportLayout& layout) {
  Strings flags = layout.options;
  for (const std::string& folder : layout.flags.include_folders) flags.push_back("-I" + folder);
  Strings libraries;
  for (const std::string& folder : layout.flags.library_folders)
    append(libraries, {"-L" + folder, "-Xlinker", "-rpath=" + folder});
  append(libraries, layout.flags.libraries);
  if (layout.has_launcher()) libraries.emplace_back("-lm");
  Strings sources;
  for (std::size_t i = 0; i < layout.builds.size(); ++i) add_once(sources, layout.source_name(i));
  const auto if_launcher = [&](const std::string& text) { return layout.has_launcher() ? Json(text) : Json(); };
  json.update({{"symbol", if_launcher(layout.symbol)},
               {"header", if_launcher(layout.symbol + ".h")},
               {"sources", sources},
               {"compiler", if_launcher(layout.language == Language::cuda ? "nvcc"
                                        : layout.language == Language::c  ? "cc"
                                                                          : "c++")},
               {"flags", flags},
               {"libraries", libraries},
               {"alignment", layout.alignment()},
               {"capturable", layout.only_enqueues()},
               {"stateful", layout.has_state()}});
}

}  // namespace

std::string manifest_of(const ExportLayout& layout) {
  const Task& task = layout.task;
  const DeviceInfo& device = layout.spec.device;
  Json json = {{"schema", 1},
               {"task", task.name},
               {"description", task.description},
               {"types", Json::object()},
               {"checked", layout.spec.checked},
               {"language", fs::path(layout.source_name(0)).extension().string().substr(1)},
               {"device", {{"backend", device.backend}, {"name", device.name}, {"architecture", layout.architecture}}}};
  if (!task.formula.empty()) json["formula"] = task.formula;
  for (const auto& [name, type] : task.types) json["types"][name] = to_string(type);
  describe_building(json, layout);
  for (const char* list : {"arguments", "parameters", "axes", "variants", "timings"}) json[list] = Json::array();
  for (const Argument& argument : task.arguments) json["arguments"].push_back(argument_entry(argument));
  for (const Argument& parameter : layout.parameters)
    json["parameters"].push_back(
        {{"name", parameter.name}, {"type", parameter.is_tensor() ? "pointer" : to_string(parameter.type)}});
  for (const Axis& axis : task.axes)
    json["axes"].push_back(axis_entry(axis, find_named(layout.free_axes, axis.name) != nullptr));
  Strings texts;
  for (const Build& build : layout.builds) {
    const Conditions conditions = conditions_of(build);
    Json entry = {{"kernel", build.kernel_name()},
                  {"params", to_json(build.variant.plan.params)},
                  {"when", condition_of(build)},
                  {"defines", texts_by_name(conditions.defines)},
                  {"conditions", conditions.all},
                  {"alignment", build.variant.plan.alignment},
                  {"source", layout.source_name(json["variants"].size())}};
    if (has_plain_launches(build.variant)) {
      const std::string text = source_to_keep(*build.variant.kernel, task.types, build.variant.plan.params);
      add_once(texts, text);
      entry["kernel_text"] = std::ranges::find(texts, text) - texts.begin();
    }
    json["variants"].push_back(entry);
  }
  for (const Timing& timing : layout.spec.timings)
    json["timings"].push_back({{"axes", to_json(timing.axes)}, {"time_us", timing.time_us.value}});
  json.update(
      {{"require", texts_of(layout.requirements)}, {"not_checked", layout.spec.not_checked}, {"notes", layout.notes}});
  if (!texts.empty()) json["kernel_texts"] = texts;
  return to_text(json, 2) + '\n';
}

Manifest read_manifest(const fs::path& file) try {
  const Json json = Json::parse(read_text(file));
  const Location where{file.string()};
  Manifest manifest{.task = {.folder = fs::absolute(file).parent_path()}};
  TaskInterface& task = manifest.task;
  for (const auto& [name, type] : json.at("types").items())
    task.types[name] = parse_type(type.get<std::string>()).value();
  for (const Json& entry : json.at("arguments")) task.arguments.push_back(read_argument(entry, where));
  for (const Json& entry : json.at("axes")) task.axes.push_back(read_axis(entry, where));
  for (const std::string& text : json.at("require").get<Strings>())
    task.requirements.push_back(Expression::parse(text, where));
  for (const Json& entry : json.at("variants")) {
    manifest.variants.push_back(read_variant(entry, task, where));
    if (entry.contains("kernel_text"))
      manifest.variants.back().text = json.at("kernel_texts").at(entry["kernel_text"].get<std::size_t>());
  }
  manifest.architecture = json.at("device").at("architecture");
  return manifest;
} catch (const BadInput&) {
  throw;
} catch (const std::exception&) {
  throw BadInput({file.string()}, "is not an export's manifest; export it again");
}

std::pair<KernelRef, LaunchPlan> plan_of(const TaskInterface& task, const Manifest::Entry& variant) {
  const std::string name = variant.source.filename();
  const KernelRef kernel = variant.text.empty() ? load_kernel(task, name, variant.source)
                                                : parse_kernel(task, name, variant.source, variant.text);
  if (!kernel->problem.empty()) throw BadInput(kernel->problem);
  LaunchPlan plan = make_plan(task, *kernel, variant.params, variant.selection.alignment);
  // A shape's own winner runs only there.
  append(plan.requirements, variant.selection.requirements);
  return {kernel, plan};
}

Strings notes_in(const std::string& manifest) { return Json::parse(manifest).at("notes"); }

}  // namespace hone
