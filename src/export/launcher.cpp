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
  Vocabulary vocabulary;
  /// Of `JobSizes`.
  Strings members;
  /// Those that fill them in, and those that compare the pinned scalars with them.
  Strings statements;
  Strings pinning;

  void add_member(const std::string& name, bool is_real, const std::string& value) {
    members.push_back(fmt::format("{} {};", is_real ? "double" : "int64_t", c_identifier(name)));
    statements.push_back(fmt::format("at->{} = {};", c_identifier(name), value));
    vocabulary.words[name] = {"at->" + c_identifier(name), is_real};
  }

  void add_axis(const Axis& axis, bool is_free) {
    if (is_free) statements.push_back(fmt::format("if (!({})) return false;", axis_condition(axis)));
    add_member(axis.name, false,
               is_free        ? c_identifier(axis.name)
               : axis.derived ? vocabulary.integer(*axis.derived)
                              : c_number(axis.listed.front()));
  }

  void add_free_scalar(const Argument& scalar) {
    std::string value = "given->" + c_identifier(scalar.name);
    if (is_narrow(scalar.type)) {
      const int fraction_bits = format_of(scalar.type).fraction_bits;
      value = fmt::format("job_decode({}, {}, {})", value, 8 * size_of(scalar.type) - 1 - fraction_bits, fraction_bits);
    }
    vocabulary.words[scalar.name] = {scalar.type == Type::f32 ? "((double)" + value + ')' : value,
                                     is_floating(scalar.type)};
  }

  void add_pinned_scalar(const Argument& scalar) {
    std::string checked = "at." + c_identifier(scalar.name);
    if (is_narrow(scalar.type)) {
      if (!scalar.value.names().empty())
        throw BadInput(scalar.where, "an export cannot size anything by '{}'; make it f32", scalar.name);
      const Bits bits = encode(scalar.type, scalar.value.real({}));
      vocabulary.add_constant(scalar.name, decode(scalar.type, bits));
      checked = std::to_string(bits);
    } else if (!vocabulary.words.contains(scalar.name)) {
      const bool is_real = is_floating(scalar.type);
      add_member(scalar.name, is_real,
                 is_real ? fmt::format("({})({})", c_type(scalar), vocabulary.real(scalar.value))
                         : vocabulary.integer(scalar.value));
    }
    pinning.push_back(fmt::format("if ({}{} != {}) return HONE_UNCHECKED_SIZES;",
                                  scalar.type == Type::u64 ? "(int64_t)" : "", c_identifier(scalar.name), checked));
  }
};

Measuring measuring_of(const Blueprint& blueprint) {
  Measuring measuring;
  for (const Axis& axis : blueprint.task.axes)
    measuring.add_axis(axis, find_named(blueprint.free_axes, axis.name) != nullptr);
  for (const Argument& scalar : blueprint.task.arguments) {
    if (scalar.is_tensor()) continue;
    contains(blueprint.pinned, scalar.name) ? measuring.add_pinned_scalar(scalar) : measuring.add_free_scalar(scalar);
  }
  for (const Expression& requirement : blueprint.requirements)
    measuring.statements.push_back(fmt::format("job_requires(job, {});", measuring.vocabulary.natural(requirement)));
  int place = 0;
  for (const Argument& tensor : blueprint.task.tensors())
    measuring.statements.push_back(fmt::format("at->bytes[{}] = {};", place++, c_bytes(tensor, measuring.vocabulary)));
  measuring.vocabulary.words["SM_COUNT"] = {"at->SM_COUNT"};
  return measuring;
}

/// The sizes that some build takes, as one expression.
std::string domain_of(const Blueprint& blueprint, const Vocabulary& vocabulary) {
  Strings conditions;
  for (const Build& build : blueprint.builds) conditions.push_back(condition_of(build));
  if (vocabulary.is_real(Expression::parse(join(conditions, " || "), {}))) {
    // One real number would make every division in it a real one, so the targets have to stand for the rest.
    conditions.clear();
    for (const Target& target : blueprint.shipment.targets) conditions.push_back(condition_of(target.shape));
  }
  return join(conditions, " || ");
}

/// With these the exported file is itself a kernel of the task.
std::string directives_of(const Blueprint& blueprint, const Vocabulary& vocabulary) {
  Strings lines;
  if (blueprint.architecture != blueprint.shipment.device.architecture)
    lines.push_back("arch " + blueprint.architecture);
  Flags flags = blueprint.flags;
  if (blueprint.options.back() == "--expt-relaxed-constexpr") add_once(flags.options, blueprint.options.back());
  if (!to_string(flags).empty()) lines.push_back("flags " + printable(to_string(flags)));
  if (!blueprint.is_whole) lines.push_back("require " + domain_of(blueprint, vocabulary));
  for (const std::string& name : free_scalars(blueprint.task)) {
    const Argument& scalar = *find_named(blueprint.task.arguments, name);
    if (!contains(blueprint.pinned, name)) continue;
    // The scalar has been rounded to its type, and the expression has not.
    lines.push_back(fmt::format("require ({0} - ({1})) * ({0} - ({1})) <= {2} * {0} * {0}", name, scalar.value.text(),
                                std::pow(2 * unit_roundoff(scalar.type), 2)));
  }
  Strings sizes = names_of(blueprint.free_axes);
  sizes.emplace_back("nullptr");
  if (blueprint.has_state()) lines.push_back(fmt::format("setup {}_prepare({})", blueprint.symbol, join(sizes)));
  lines.push_back(
      fmt::format("entry {}({}, nullptr, 0, stream)", blueprint.symbol, join(names_of(blueprint.parameters))));
  for (std::string& line : lines) line = "// hone: " + replace_all(line, "\n", " ");
  return join(lines, "\n");
}

std::string check_command_of(const Blueprint& blueprint) {
  std::string command = "hone check TASK " + blueprint.source_name(0);
  for (const auto& [name, type] : blueprint.task.types) command += fmt::format(" --type {}={}", name, to_string(type));
  return command;
}

bool has_maps(const Blueprint& blueprint) {
  return std::ranges::any_of(blueprint.builds, [](const Build& build) { return !build.variant.kernel->maps.empty(); });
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

void add_builds_to(Values& values, const Blueprint& blueprint, const Vocabulary& vocabulary) {
  Strings names;
  bool has_launch_form = false;
  for (const Build& build : blueprint.builds) {
    const Enclosed enclosed = enclose(blueprint.task, build, fmt::format("{}_{}", blueprint.symbol, names.size()));
    const std::string title =
        fmt::format("Build {}: {} {}", names.size(), build.kernel_name(), to_string(build.macros()));
    names.push_back(fmt::format("job_build_{}", names.size()));
    values["builds"] +=
        fmt::format("\n{}\n\n{}", c_comment("---- " + std::string(trim(title)) + " ----"), enclosed.text);
    values["functions"] += fmt::format(
        "{}\nstatic void {}(Job* job, const JobSizes* at, const JobArguments* given) {{\n  (void)at;\n{}\n}}\n",
        (names.size() > 1 ? "\n" : "") + c_comment(title), names.back(),
        indented(statements_of(blueprint, build, vocabulary, enclosed.symbols)));
    has_launch_form = has_launch_form || !build.variant.kernel->runs_host_code();
  }
  if (has_launch_form) values["builds"].insert(0, '\n' + fill_template("launch_form.cuh"));
  values["build_names"] = join(names);
}

void add_arguments_to(Values& values, const Blueprint& blueprint) {
  Strings members;
  Strings arguments;
  Strings tensors;
  Strings written;
  for (const Argument& argument : blueprint.task.arguments) {
    arguments.push_back(c_identifier(argument.name));
    members.push_back(fmt::format("{} {};", c_type(argument), arguments.back()));
    if (!argument.is_tensor()) continue;
    tensors.push_back(arguments.back());
    written.emplace_back(argument.is_output() ? "true" : "false");
  }
  values.insert({{"argument_members", indented(members)},
                 {"arguments", join(arguments)},
                 {"tensors", join(tensors)},
                 {"written", join(written)},
                 {"tensor_count", std::to_string(tensors.size())},
                 {"axis_parameters", ""},
                 {"axis_arguments", ""}});
  for (const Axis& axis : blueprint.free_axes) {
    values["axis_parameters"] += ", int64_t " + c_identifier(axis.name);
    values["axis_arguments"] += ", " + c_identifier(axis.name);
  }
}

}  // namespace

std::string launcher_of(const Blueprint& blueprint) {
  const Measuring measuring = measuring_of(blueprint);
  Values values = {{"summary", summary_of(blueprint)},
                   {"symbol", blueprint.symbol},
                   {"check_command", check_command_of(blueprint)},
                   {"directives", directives_of(blueprint, measuring.vocabulary)},
                   {"includes", (has_maps(blueprint) ? "#include <cuda.h>\n" : "") + includes_for(blueprint.language)},
                   {"support", support_for(blueprint.language) +
                                   (has_maps(blueprint) ? '\n' + fill_template("tensor_map.cuh") : "")},
                   {"size_members", indented(measuring.members)},
                   {"measuring", indented(measuring.statements)},
                   {"pinning", indented(measuring.pinning)},
                   {"has_state", blueprint.has_state() ? "1" : "0"},
                   {"state", blueprint.has_state() ? '\n' + std::string(trim(fill_template("state.h"))) : ""},
                   {"call_head", call_head_of(blueprint)},
                   {"prepare_head", prepare_head_of(blueprint)},
                   {"alignment", std::to_string(kExportAlignment)}};
  add_arguments_to(values, blueprint);
  add_builds_to(values, blueprint, measuring.vocabulary);
  return fill_template("launcher.in", values);
}

}  // namespace hone
