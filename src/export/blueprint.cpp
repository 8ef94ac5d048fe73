#include "export/blueprint.hpp"

#include <algorithm>
#include <functional>

#include "backend/toolchain.hpp"

namespace hone {
namespace {

std::string symbol_of(const Task& task) {
  std::string symbol = "hone_" + task.name;
  const auto is_first_choice = [&](const auto& alias) {
    return to_string(alias.second) == task.offered_types.at(alias.first).front();
  };
  if (!std::ranges::all_of(task.types, is_first_choice)) {
    for (const auto& alias : task.types) symbol += '_' + to_string(alias.second);
  }
  std::ranges::replace_if(symbol, std::not_fn(is_name_part), '_');
  return symbol;
}

std::vector<Expression> requirements_of(const Task& task) {
  std::vector<Expression> requirements = task.requirements;
  for (const InputRule& rule : task.input_rules) {
    // A file of integers fixes its tensor's shape.
    const Argument& input = *find_named(task.arguments, rule.name);
    if (!rule.stored || is_floating(input.type)) continue;
    for (std::size_t i = 0; i < std::min(input.extents.size(), rule.stored->extents.size()); ++i) {
      const std::string text = fmt::format("({}) == {}", input.extents[i].text(), rule.stored->extents[i]);
      requirements.push_back(Expression::parse(text, rule.where));
    }
  }
  return requirements;
}

bool is_integer_scalar(const Task& task, const std::string& name) {
  const Argument* argument = find_named(task.arguments, name);
  return argument != nullptr && !argument->is_tensor() && !is_floating(argument->type);
}

/// Those that must have values before there is a call to take them from.
std::vector<Expression> sizing_expressions(const Task& task, const Kernel& kernel) {
  std::vector<Expression> found = kernel.requirements;
  for (const Definition& definition : kernel.definitions) found.push_back(definition.value);
  for (const Argument& scratch : kernel.scratch) append(found, scratch.extents);
  for (const TensorMap& map : kernel.maps) {
    append(found, map.extents);
    append(found, map.tile);
  }
  for (const Step& step : kernel.steps) {
    append(found, step.grid);
    append(found, step.block);
    found.push_back(step.shared_bytes);
    for (const Expression& argument : step.arguments) {
      for (const std::string& name : argument.names()) {
        if (step.kind == Step::Kind::setup || (name != argument.text() && is_integer_scalar(task, name)))
          found.push_back(Expression::parse(name, step.where));
      }
    }
  }
  return found;
}

Strings pinned_scalars(const Shipment& shipment) {
  const Task& task = *shipment.task;
  std::vector<Expression> sizing;
  for (const Variant& variant : shipment.variants) append(sizing, sizing_expressions(task, *variant.kernel));
  for (const Argument& argument : task.arguments) append(sizing, argument.extents);
  Strings mentioned = names_of(task.axes);
  for (const Expression& expression : sizing) append(mentioned, expression.names());

  Strings pinned;
  for (auto scalar = task.arguments.rbegin(); scalar != task.arguments.rend(); ++scalar) {
    const bool follows_sizes = is_integer_scalar(task, scalar->name) && !scalar->value.names().empty();
    if (scalar->is_tensor() || !(scalar->is_const || follows_sizes || contains(mentioned, scalar->name))) continue;
    pinned.push_back(scalar->name);
    append(mentioned, scalar->value.names());
  }
  return pinned;
}

void add_builds(Blueprint& blueprint, const Variant& variant) {
  if (!blueprint.has_launcher()) return blueprint.builds.push_back({variant});
  if (blueprint.is_whole) return;
  const Builds builds = builds_of(blueprint.shipment, variant);
  append(blueprint.builds, builds.all);
  blueprint.is_whole = builds.are_whole;
}

void choose_options(Blueprint& blueprint) {
  blueprint.architecture = blueprint.shipment.device.architecture;
  std::string suffix;
  bool has_launch_form = false;
  for (const Build& build : blueprint.builds) {
    const Kernel& kernel = *build.variant.kernel;
    blueprint.flags.options = kernel.flags.options;
    for (const auto list : {&Flags::libraries, &Flags::include_folders, &Flags::library_folders}) {
      for (const std::string& word : kernel.flags.*list) add_once(blueprint.flags.*list, word);
    }
    if (kernel.architecture && suffix != "a" && !kernel.architecture->suffix.empty())
      suffix = kernel.architecture->suffix;
    has_launch_form = has_launch_form || !kernel.runs_host_code();
  }
  blueprint.architecture += suffix;
  // The launcher needs C++17.
  std::erase_if(blueprint.flags.options, [](const std::string& option) {
    return option.find("std=") <= 2 && (option.ends_with("++11") || option.ends_with("++14"));
  });
  blueprint.options = blueprint.language == Language::cuda ? nvcc_options(blueprint.architecture, blueprint.flags)
                      : blueprint.has_launcher()           ? cpu_options(blueprint.language, blueprint.flags)
                                                           : blueprint.flags.options;
  // NVRTC lets device code call any constexpr function.
  if (blueprint.language == Language::cuda && has_launch_form)
    blueprint.options.emplace_back("--expt-relaxed-constexpr");
}

void add_notes(Blueprint& blueprint) {
  if (!blueprint.shipment.checked)
    blueprint.notes.emplace_back("the kernel was exported without being run, so it is unchecked");
  if (!blueprint.has_launcher()) {
    blueprint.notes.push_back(
        fmt::format("{} kernel gets no C launcher: its file is exported as it is, beside the manifest",
                    blueprint.language == Language::opencl ? "an OpenCL" : "a Python"));
  } else if (!blueprint.is_whole) {
    blueprint.notes.push_back(
        fmt::format("the launcher refuses some of the task's sizes; {}.h lists those that it takes", blueprint.symbol));
  }
  if (blueprint.has_launcher() && !(blueprint.flags.include_folders.empty() && blueprint.flags.library_folders.empty()))
    blueprint.notes.emplace_back("the export needs the folders that the kernel's `flags` name");
}

bool any_step(const Blueprint& blueprint, bool (*test)(const Step&)) {
  return std::ranges::any_of(
      blueprint.builds, [&](const Build& build) { return std::ranges::any_of(build.variant.kernel->steps, test); });
}

}  // namespace

std::string Blueprint::source_name(std::size_t variant) const {
  static const std::map<Language, const char*> kEndings = {{Language::cuda, "cu"},
                                                           {Language::cpp, "cpp"},
                                                           {Language::c, "c"},
                                                           {Language::opencl, "cl"},
                                                           {Language::python, "py"}};
  const bool is_alone = has_launcher() || shipment.variants.size() == 1;
  return fmt::format("{}{}.{}", symbol, is_alone ? "" : fmt::format("_{}", variant), kEndings.at(language));
}

bool Blueprint::has_state() const {
  return any_step(*this, [](const Step& step) { return step.kind == Step::Kind::setup; });
}

bool Blueprint::only_enqueues() const {
  return language == Language::cuda &&
         !any_step(*this, [](const Step& step) { return step.kind == Step::Kind::entry && !takes_stream(step); });
}

bool takes_stream(const Step& entry) {
  return std::ranges::find(entry.arguments, "stream", &Expression::text) != entry.arguments.end();
}

Blueprint blueprint_of(const Shipment& shipment) {
  const Task& task = *shipment.task;
  Blueprint blueprint{.shipment = shipment,
                      .task = task,
                      .symbol = symbol_of(task),
                      .language = shipment.variants.front().kernel->language,
                      .parameters = task.arguments,
                      .requirements = requirements_of(task),
                      .pinned = pinned_scalars(shipment),
                      .notes = shipment.notes};
  for (const Axis& axis : task.axes) {
    if (!axis.is_range() && axis.listed.size() < 2) continue;
    blueprint.free_axes.push_back(axis);
    if (find_named(task.arguments, axis.name) == nullptr)
      blueprint.parameters.push_back({.name = axis.name, .type = Type::i64, .value = Expression::parse(axis.name, {})});
  }
  for (const Variant& variant : shipment.variants) add_builds(blueprint, variant);
  if (blueprint.builds.empty())
    throw BadInput({shipment.variants.front().kernel->name},
                   "it takes none of the target shapes; name one with --shape");
  choose_options(blueprint);
  add_notes(blueprint);
  return blueprint;
}

}  // namespace hone
