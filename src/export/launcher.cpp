#include "export/launcher.hpp"

#include <algorithm>
#include <cmath>

#include "export/enclose.hpp"
#include "export/project.hpp"
#include "export/steps.hpp"
#include "task/scalars.hpp"

namespace hone {
namespace {

std::string indented(Strings lines) {
  for (std::string& line : lines) line = c_wrapped("  " + line);
  return join(lines, "\n");
}

std::string axis_condition(const Axis& axis) {
  const std::string name = c_identifier(axis.name);
  Strings choices;
  for (const std::int64_t value : axis.listed) choices.push_back(fmt::format("{} == {}", name, value));
  if (!axis.is_range()) return join(choices, " || ");
  return fmt::format("{0} >= {1} && {0} <= {2}{3}", name, axis.min, axis.max,
                     axis.step > 1 ? fmt::format(" && ({} - {}) % {} == 0", name, axis.min, axis.step) : "");
}

/// The parts of the launcher that follow from the task.
struct Measuring {
  CPrinter printer;
  /// Of `JobSizes`.
  Strings members;
  /// Those that fill them in, and those that compare the pinned scalars with them.
  Strings statements;
  Strings pinning;
  /// Those that test the domain, and for each free axis whether it is zero.
  Strings conditions;
  Strings zero_tests;

  void add_member(const std::string& name, bool is_real, const std::string& value) {
    members.push_back(fmt::format("{} {};", is_real ? "double" : "int64_t", c_identifier(name)));
    statements.push_back(fmt::format("at->{} = {};", c_identifier(name), value));
    printer.variables[name] = {"at->" + c_identifier(name), is_real};
  }

  void add_axis(const Axis& axis, bool is_free) {
    if (is_free) {
      // Beyond this, a product with a constant could overflow unseen.
      const std::int64_t most = std::max(axis.max, std::int64_t{1} << 40);
      statements.push_back(fmt::format("if ({0} < {1} || {0} > {2}) return false;", c_identifier(axis.name),
                                       std::min<std::int64_t>(axis.min, 0), most));
      zero_tests.push_back(c_identifier(axis.name) + " == 0");
      conditions.push_back(fmt::format("job_requires(job, {});", axis_condition(axis)));
    }
    add_member(axis.name, false,
               is_free        ? c_identifier(axis.name)
               : axis.derived ? printer.print(*axis.derived)
                              : c_number(axis.listed.front()));
  }

  void add_free_scalar(const Argument& scalar) {
    std::string value = "given->" + c_identifier(scalar.name);
    if (is_narrow(scalar.type)) {
      const int fraction_bits = format_of(scalar.type).fraction_bits;
      value = fmt::format("job_decode({}, {}, {})", value, 8 * size_of(scalar.type) - 1 - fraction_bits, fraction_bits);
    }
    printer.variables[scalar.name] = {scalar.type == Type::f32 ? "((double)" + value + ')' : value,
                                      is_floating(scalar.type)};
  }

  void add_pinned_scalar(const Argument& scalar) {
    std::string checked = "at." + c_identifier(scalar.name);
    if (is_narrow(scalar.type)) {
      if (!scalar.value.names().empty())
        throw BadInput(scalar.where, "an export cannot size anything by '{}'; make it f32", scalar.name);
      const Bits bits = encode(scalar.type, scalar.value.real({}));
      printer.add_constant(scalar.name, decode(scalar.type, bits));
      checked = std::to_string(bits);
    } else if (!printer.variables.contains(scalar.name)) {
      const bool is_real = is_floating(scalar.type);
      add_member(
          scalar.name, is_real,
          is_real ? fmt::format("({})({})", c_type(scalar), printer.print(scalar.value)) : printer.print(scalar.value));
    }
    pinning.push_back(fmt::format("if ({}{} != {}) return HONE_UNCHECKED_SIZES;",
                                  scalar.type == Type::u64 ? "(int64_t)" : "", c_identifier(scalar.name), checked));
  }
};

Measuring measuring_of(const ExportLayout& layout) {
  Measuring measuring;
  for (const Axis& axis : layout.task.axes)
    measuring.add_axis(axis, find_named(layout.free_axes, axis.name) != nullptr);
  for (const Argument& scalar : layout.task.arguments) {
    if (scalar.is_tensor()) continue;
    contains(layout.pinned, scalar.name) ? measuring.add_pinned_scalar(scalar) : measuring.add_free_scalar(scalar);
  }
  for (const Expression& requirement : layout.requirements)
    measuring.conditions.push_back(fmt::format("job_requires(job, {});", measuring.printer.print(requirement)));
  int place = 0;
  for (const Argument& tensor : layout.task.tensors())
    measuring.statements.push_back(fmt::format("at->bytes[{}] = {};", place++, c_bytes(tensor, measuring.printer)));
  measuring.printer.variables["SM_COUNT"] = {"at->SM_COUNT"};
  return measuring;
}

/// The sizes that some build takes, as one expression.
std::string domain_of(const ExportLayout& layout) {
  Strings conditions;
  bool is_real = false;
  for (const Build& build : layout.builds) {
    conditions.push_back(condition_of(build));
    const LaunchPlan& plan = build.variant.plan;
    is_real = is_real || std::ranges::any_of(plan.size_requirements(), &Expression::is_real) ||
              std::ranges::any_of(plan.defines, &Expression::is_real, &Definition::value);
  }
  if (is_real) {
    // One real number would make every division in it a real one, so the targets have to stand for the rest.
    conditions.clear();
    for (const Target& target : layout.spec.targets) conditions.push_back(condition_of(target.shape));
  }
  return join(conditions, " || ");
}

/// With these the exported file is itself a kernel of the task.
std::string directives_of(const ExportLayout& layout) {
  Strings lines;
  if (layout.architecture != layout.spec.device.architecture) lines.push_back("arch " + layout.architecture);
  Flags flags = layout.flags;
  if (layout.options.back() == "--expt-relaxed-constexpr") add_once(flags.options, layout.options.back());
  if (!to_string(flags).empty()) lines.push_back("flags " + printable(to_string(flags)));
  if (!layout.is_whole) lines.push_back("require " + domain_of(layout));
  for (const std::string& name : free_scalars(layout.task)) {
    const Argument& scalar = *find_named(layout.task.arguments, name);
    if (!contains(layout.pinned, name)) continue;
    // The scalar has been rounded to its type, and the expression has not.
    lines.push_back(fmt::format("require ({0} - ({1})) * ({0} - ({1})) <= {2} * {0} * {0}", name, scalar.value.text(),
                                std::pow(2 * unit_roundoff(scalar.type), 2)));
  }
  Strings sizes = names_of(layout.free_axes);
  sizes.emplace_back("nullptr");
  if (layout.has_state()) lines.push_back(fmt::format("setup {}_prepare({})", layout.symbol, join(sizes)));
  lines.push_back(fmt::format("entry {}({}, nullptr, 0, stream)", layout.symbol, join(names_of(layout.parameters))));
  for (std::string& line : lines) line = "// hone: " + replace_all(line, "\n", " ");
  return join(lines, "\n");
}

std::string check_command_of(const ExportLayout& layout) {
  std::string command = "hone check TASK " + layout.source_name(0);
  for (const auto& [name, type] : layout.task.types) command += fmt::format(" --type {}={}", name, to_string(type));
  return command;
}

bool has_maps(const ExportLayout& layout) {
  return std::ranges::any_of(layout.builds, [](const Build& build) { return !build.variant.kernel->maps.empty(); });
}

std::string support_for(Language language) {
  const std::string calls = language == Language::c ? "" : fill_template("calls.hpp") + '\n';
  return fill_template("job.h") + '\n' + calls + fill_template(language == Language::cuda ? "cuda.cuh" : "cpu.h");
}

std::string includes_for(Language language) {
  const std::string own = language == Language::cuda ? "#include <cuda_runtime.h>" : "#include <omp.h>";
  return language == Language::c ? own : own + "\n#include <tuple>\n#include <type_traits>";
}

using Values = std::map<std::string, std::string>;

void add_builds_to(Values& values, const ExportLayout& layout, const CPrinter& printer) {
  Strings names;
  bool has_launch_form = false;
  for (const Build& build : layout.builds) {
    const Enclosed enclosed = enclose(layout.task, build, fmt::format("{}_{}", layout.symbol, names.size()));
    const std::string title =
        fmt::format("Build {}: {} {}", names.size(), build.kernel_name(), to_string(build.macros()));
    names.push_back(fmt::format("job_build_{}", names.size()));
    values["builds"] +=
        fmt::format("\n{}\n\n{}", c_comment("---- " + std::string(trim(title)) + " ----"), enclosed.text);
    values["functions"] += fmt::format(
        "{}\nstatic void {}(Job* job, const JobSizes* at, const JobArguments* given) {{\n  (void)at;\n{}\n}}\n",
        (names.size() > 1 ? "\n" : "") + c_comment(title), names.back(),
        indented(statements_of(layout, build, printer, enclosed.symbols)));
    has_launch_form = has_launch_form || !build.variant.kernel->runs_host_code();
  }
  if (has_launch_form) values["builds"].insert(0, '\n' + fill_template("launch_form.cuh"));
  values["build_names"] = join(names);
}

void add_arguments_to(Values& values, const ExportLayout& layout) {
  Strings members;
  Strings arguments;
  Strings tensors;
  Strings written;
  Strings element_bytes;
  Strings may_be;
  const Strings names = names_of(layout.task.tensors());
  for (const Argument& argument : layout.task.arguments) {
    arguments.push_back(c_identifier(argument.name));
    members.push_back(fmt::format("{} {};", c_type(argument), arguments.back()));
    if (!argument.is_tensor()) continue;
    tensors.push_back("given->" + arguments.back());
    written.emplace_back(argument.is_output() ? "true" : "false");
    element_bytes.push_back(std::to_string(size_of(argument.type)));
    may_be.push_back(
        argument.may_be.empty() ? "-1" : std::to_string(std::ranges::find(names, argument.may_be) - names.begin()));
  }
  values.insert({{"argument_members", indented(members)},
                 {"arguments", join(arguments)},
                 {"tensors", join(tensors)},
                 {"written", join(written)},
                 {"element_bytes", join(element_bytes)},
                 {"may_be", join(may_be)},
                 {"tensor_count", std::to_string(tensors.size())},
                 {"axis_parameters", ""},
                 {"axis_arguments", ""}});
  for (const Axis& axis : layout.free_axes) {
    values["axis_parameters"] += ", int64_t " + c_identifier(axis.name);
    values["axis_arguments"] += ", " + c_identifier(axis.name);
  }
}

}  // namespace

std::string launcher_of(const ExportLayout& layout) {
  const Measuring measuring = measuring_of(layout);
  Values values = {
      {"summary", summary_of(layout)},
      {"symbol", layout.symbol},
      {"check_command", check_command_of(layout)},
      {"directives", directives_of(layout)},
      {"includes", (has_maps(layout) ? "#include <cuda.h>\n" : "") + includes_for(layout.language)},
      {"support", support_for(layout.language) + (has_maps(layout) ? '\n' + fill_template("tensor_map.cuh") : "")},
      {"size_members", indented(measuring.members)},
      {"measuring", indented(measuring.statements)},
      {"conditions", indented(measuring.conditions)},
      {"has_zero_axis", measuring.zero_tests.empty() ? "false" : join(measuring.zero_tests, " || ")},
      {"pinning", indented(measuring.pinning)},
      {"has_state", layout.has_state() ? "1" : "0"},
      {"state", layout.has_state() ? '\n' + std::string(trim(fill_template("state.h"))) : ""},
      {"call_head", call_head_of(layout)},
      {"prepare_head", prepare_head_of(layout)}};
  add_arguments_to(values, layout);
  add_builds_to(values, layout, measuring.printer);
  return fill_template("launcher.in", values);
}

}  // namespace hone
