#include "service/tools.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/embedded.hpp"
#include "kernel/source_text.hpp"
#include "service/messages.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

/// The file describes each argument once, and a tool lists its own by name.
Json read_descriptions() {
  const Json file = Json::parse(shipped("src/service/tools.json"));
  Json tools = file.at("tools");
  for (Json& tool : tools) {
    Json& properties = tool.at("inputSchema").at("properties");
    for (const std::string& name : std::exchange(properties, Json::object()).get<Strings>())
      properties[name] = file.at("arguments").at(name);
  }
  return tools;
}

Strings arguments_of(const std::string& name) {
  Strings keys;
  for (const Json& tool : tool_descriptions()) {
    if (tool["name"] != name) continue;
    for (const auto& property : tool["inputSchema"]["properties"].items()) keys.push_back(property.key());
  }
  return keys;
}

Json describe_devices(Service& service) {
  Json devices = Json::array();
  for (const DeviceInfo& device : service.default_devices()) {
    Strings languages;
    for (const std::string ending : {"cu", "cl", "cpp", "c"}) {
      if (contains(backend_named(device.backend).languages(), language_of("kernel." + ending)))
        languages.push_back(ending);
    }
    if (runs_on({.language = Language::python}, device.backend)) languages.emplace_back("py");
    devices.push_back({{"id", device.id},
                       {"name", device.name},
                       {"architecture", device.architecture},
                       {"processors", device.processors},
                       {"languages", languages}});
  }
  return devices;
}

/// The folder, if it is a task's, and the tasks' folders in it.
Strings tasks_in(const fs::path& folder) {
  std::error_code error;
  Strings folders = {folder};
  for (const fs::path& entry : fs::directory_iterator(folder, error)) folders.push_back(entry);
  if (error) throw BadInput({folder}, "cannot list it: {}; name a folder of tasks", error.message());
  std::erase_if(folders, [&](const fs::path& path) { return !fs::exists(path / "task.toml", error); });
  std::ranges::sort(folders);
  return folders;
}

Json list_tasks(Service& service, const Members& members) {
  Strings names = tasks_in(members.text("folder").value_or("."));
  append(names, shipped_task_names());
  Json tasks = Json::array();
  for (const std::string& name : names) {
    Json& entry = tasks.emplace_back(Json{{"task", name}});
    try {
      entry["description"] = service.task_named(name, {})->description;
    } catch (const BadInput& error) {
      entry["error"] = error.what();
    }
  }
  return {{"tasks", tasks}, {"devices", describe_devices(service)}};
}

Strings texts_of(const std::vector<Expression>& expressions) {
  Strings texts;
  for (const Expression& expression : expressions) texts.push_back(expression.text());
  return texts;
}

/// As `task.toml` spells it, but with the chosen types.
std::string declaration_of(const Argument& argument) {
  const std::string typed = to_string(argument.type) + " " + argument.name;
  if (!argument.is_tensor())
    return argument.value.text() == argument.name ? typed : typed + " = " + argument.value.text();
  const char* role = !argument.is_output() ? "in" : argument.is_input() ? "inout" : "out";
  return fmt::format("{} {}[{}]{}", role, typed, join(texts_of(argument.extents)),
                     argument.zeroed ? " = 0" : packing_remark(argument));
}

Json describe_axis(const Axis& axis) {
  if (axis.derived) return axis.derived->text();
  return axis.is_range() ? Json{{"min", axis.min}, {"max", axis.max}, {"step", axis.step}} : Json(axis.listed);
}

Json describe_task(const Task& task) {
  Json json = {{"name", task.name},           {"description", task.description},        {"arguments", Json::array()},
               {"axes", Json::object()},      {"require", texts_of(task.requirements)}, {"shapes", Json::array()},
               {"precision", task.precision}, {"deterministic", task.deterministic}};
  for (const Argument& argument : task.arguments) json["arguments"].push_back(declaration_of(argument));
  for (const Axis& axis : task.axes) json["axes"][axis.name] = describe_axis(axis);
  for (const Target& target : task.targets) {
    json["shapes"].push_back(
        {{"axes", to_json(target.shape)}, {"on", target.on.empty() ? "any" : target.on}, {"weight", target.weight}});
  }
  for (const auto& [alias, type] : task.types) json["types"][alias] = to_string(type);
  if (task.portable_reference) json["reference"] = source_to_show(task.portable_reference->file);
  if (task.kernel_reference) json["reference"] = source_to_show(*task.kernel_reference);
  if (task.generate) json["generate"] = source_to_show(task.generate->file);
  if (task.check) json["check"] = source_to_show(task.check->file);
  return json;
}

Json read_task(Service& service, const Members& members) {
  const TaskRef task = service.task_named(members.required_text("task", "a name from list_tasks"), read_types(members));
  const bool with_sources = members.flag("sources");
  Json json = describe_task(*task);
  Json kernels = Json::array();
  for (const KernelRef& kernel : own_kernels(*task)) {
    Json& entry = kernels.emplace_back(Json{{"path", kernel->name}});
    if (with_sources) entry["source"] = source_to_show(*kernel);
  }
  json.update({{"kernels", kernels},
               {"devices", describe_devices(service)},
               {"how_to_write_a_kernel", shipped("src/service/kernel_guide.md")}});
  return json;
}

}  // namespace

const Json& tool_descriptions() {
  static const Json tools = read_descriptions();
  return tools;
}

Strings tool_names() {
  Strings names;
  for (const Json& tool : tool_descriptions()) names.push_back(tool["name"]);
  return names;
}

Json call_tool(Service& service, const std::string& name, const Json& arguments, const std::stop_token& stop,
               const OnProgress& on_progress) {
  const Members members(arguments, arguments_of(name));
  if (name == "list_tasks") return list_tasks(service, members);
  if (name == "read_task") return read_task(service, members);
  ClientRequest client_request = read_client_request(members);
  client_request.on_progress = on_progress;
  client_request.timed = name != "check";
  client_request.with_profile = name == "profile";
  client_request.with_baselines = name == "bench" || name == "tune";
  if (name == "tune") client_request.tuning = read_tuning(members);
  if (client_request.with_profile && client_request.shapes.size() > 1)
    throw BadInput({"shapes"}, "profile takes one shape; call it once for each");
  return to_json(service.judge(client_request, stop));
}

}  // namespace hone
