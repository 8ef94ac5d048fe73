#include "export/layout.hpp"

#include <algorithm>
#include <functional>

#include "backend/toolchain.hpp"
#include "source/lexer.hpp"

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
  std::vector<Expression> requirements;
  for (const Expression& requirement : task.requirements) requirements.push_back(requirement.typed({}));
  for (const InputRule& rule : task.input_rules) {
    // A file of integers fixes its tensor's shape.
    const Argument& input = *find_named(task.arguments, rule.name);
    if (!rule.stored || is_floating(input.type)) continue;
    for (std::size_t i = 0; i < std::min(input.extents.size(), rule.stored->extents.size()); ++i) {
      requirements.push_back(
          Expression::binary(Operation::equal, input.extents[i], Expression(rule.stored->extents[i])));
    }
  }
  return requirements;
}

bool is_integer_scalar(const Task& task, const std::string& name) {
  const Argument* argument = find_named(task.arguments, name);
  return argument != nullptr && !argument->is_tensor() && !is_floating(argument->type);
}

void add_sizing(std::vector<Expression>& found, const Task& task, const Step& step,
                const LaunchPlan::Operand& operand) {
  for (const LaunchPlan::Operand& member : operand.members) add_sizing(found, task, step, member);
  if (operand.offset) found.push_back(*operand.offset);
  if (operand.map) append(found, operand.map->extents);
  if (operand.map) append(found, operand.map->tile);
  const bool is_calculated = operand.kind == LaunchPlan::Operand::Kind::number;
  for (const std::string& name : operand.value.names()) {
    if (step.kind == Step::Kind::setup || (is_calculated && is_integer_scalar(task, name)))
      found.push_back(Expression::variable(name));
  }
}

/// Those that must have values before there is a call to take them from.
std::vector<Expression> sizing_expressions(const Task& task, const LaunchPlan& plan) {
  std::vector<Expression> found = plan.requirements;
  for (const Definition& define : plan.defines) found.push_back(define.value);
  for (const Argument& scratch : plan.scratch) append(found, scratch.extents);
  for (const ForLoop& loop : plan.loops.all()) found.push_back(loop.extent);
  for (const LaunchPlan::Call& step : plan.steps) {
    append(found, step.grid);
    append(found, step.block);
    found.push_back(step.shared_bytes);
    for (const LaunchPlan::Operand& operand : step.operands) add_sizing(found, task, step, operand);
  }
  return found;
}

Strings pinned_scalars(const ExportSpec& spec) {
  const Task& task = *spec.task;
  std::vector<Expression> sizing;
  for (const Variant& variant : spec.variants) append(sizing, sizing_expressions(task, variant.plan));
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

void add_builds(ExportLayout& layout, const Variant& variant) {
  if (!layout.has_launcher()) return layout.builds.push_back({variant});
  if (layout.is_whole) return;
  const Builds builds = builds_of(layout.spec, variant);
  append(layout.builds, builds.all);
  layout.is_whole = builds.are_whole;
}

void choose_options(ExportLayout& layout) {
  layout.architecture = layout.spec.device.architecture;
  std::string suffix;
  bool has_launch_form = false;
  for (const Build& build : layout.builds) {
    const Kernel& kernel = *build.variant.kernel;
    layout.flags.options = build.variant.flags().options;
    for (const auto list : {&Flags::libraries, &Flags::include_folders, &Flags::library_folders}) {
      for (const std::string& word : kernel.flags.*list) add_once(layout.flags.*list, word);
    }
    if (kernel.architecture && suffix != "a" && !kernel.architecture->suffix.empty())
      suffix = kernel.architecture->suffix;
    has_launch_form = has_launch_form || !kernel.runs_host_code();
  }
  layout.architecture += suffix;
  // The launcher needs C++17.
  std::erase_if(layout.flags.options, [](const std::string& option) {
    return option.find("std=") <= 2 && (option.ends_with("++11") || option.ends_with("++14"));
  });
  layout.options = layout.language == Language::cuda ? nvcc_options(layout.architecture, layout.flags)
                   : layout.has_launcher()           ? cpu_options(layout.language, layout.flags)
                                                     : layout.flags.options;
  // NVRTC lets device code call any constexpr function.
  if (layout.language == Language::cuda && has_launch_form) layout.options.emplace_back("--expt-relaxed-constexpr");
}

void add_notes(ExportLayout& layout) {
  if (!layout.spec.checked) layout.notes.emplace_back("the kernel was exported without being run, so it is unchecked");
  if (!layout.has_launcher()) {
    layout.notes.push_back(
        fmt::format("{} kernel gets no C launcher: its file is exported as it is, beside the manifest",
                    layout.language == Language::opencl ? "an OpenCL" : "a Python"));
  } else if (!layout.is_whole) {
    layout.notes.push_back(
        fmt::format("the launcher refuses some of the task's sizes; {}.h lists those that it takes", layout.symbol));
  }
  if (layout.has_launcher() && !(layout.flags.include_folders.empty() && layout.flags.library_folders.empty()))
    layout.notes.emplace_back("the export needs the folders that the kernel's `flags` name");
}

}  // namespace

std::string ExportLayout::source_name(std::size_t variant) const {
  static const std::map<Language, const char*> kEndings = {{Language::cuda, "cu"},
                                                           {Language::cpp, "cpp"},
                                                           {Language::c, "c"},
                                                           {Language::opencl, "cl"},
                                                           {Language::python, "py"}};
  const bool is_alone = has_launcher() || spec.variants.size() == 1;
  return fmt::format("{}{}.{}", symbol, is_alone ? "" : fmt::format("_{}", variant), kEndings.at(language));
}

int ExportLayout::alignment() const {
  int most = 1;
  for (const Build& build : builds) most = std::max(most, build.variant.plan.alignment);
  return most;
}

bool ExportLayout::has_state() const {
  return std::ranges::any_of(builds, [](const Build& build) { return build.variant.plan.has_step(Step::Kind::setup); });
}

bool ExportLayout::only_enqueues() const {
  const auto waits = [](const LaunchPlan::Call& step) { return step.kind == Step::Kind::entry && !takes_stream(step); };
  return language == Language::cuda && std::ranges::none_of(builds, [&](const Build& build) {
           return std::ranges::any_of(build.variant.plan.steps, waits);
         });
}

bool keeps_to_default_stream(const Kernel& kernel) {
  // These libraries work on the default stream unless they are given another.
  const auto is_known = [](const std::string& flag) { return flag.starts_with("-lcu") || flag == "-lm"; };
  return lower_case(replace_all(blank_comments(kernel.source), "stream>", "")).find("stream") == std::string::npos &&
         kernel.flags.include_folders.empty() && std::ranges::all_of(kernel.flags.libraries, is_known);
}

bool takes_stream(const LaunchPlan::Call& entry) {
  return std::ranges::count(entry.arguments, "stream", &Expression::text) > 0;
}

ExportLayout layout_of(const ExportSpec& spec) {
  const Task& task = *spec.task;
  ExportLayout layout{.spec = spec,
                      .task = task,
                      .symbol = symbol_of(task),
                      .language = spec.variants.front().kernel->language,
                      .parameters = task.arguments,
                      .requirements = requirements_of(task),
                      .pinned = pinned_scalars(spec),
                      .notes = spec.notes};
  for (const Axis& axis : task.axes) {
    if (!axis.is_range() && axis.listed.size() < 2) continue;
    layout.free_axes.push_back(axis);
    if (find_named(task.arguments, axis.name) == nullptr)
      layout.parameters.push_back({.name = axis.name, .type = Type::i64, .value = Expression::variable(axis.name)});
  }
  for (const Variant& variant : spec.variants) add_builds(layout, variant);
  if (layout.builds.empty())
    throw BadInput({spec.variants.front().kernel->name}, "it takes none of the target shapes; name one with --shape");
  choose_options(layout);
  add_notes(layout);
  return layout;
}

}  // namespace hone
