#include "export/project.hpp"

#include <algorithm>

#include "export/c_text.hpp"

namespace hone {
namespace {

std::string argument_line(const Blueprint& blueprint, const Argument& argument) {
  const std::string name = c_identifier(argument.name);
  if (argument.is_tensor()) {
    Strings extents;
    for (const Expression& extent : argument.extents) extents.push_back(extent.text());
    return fmt::format("{} {} {}[{}]{}",
                       argument.role == Role::inout ? "inout"
                       : argument.is_input()        ? "in"
                                                    : "out",
                       to_string(argument.type), name, join(extents),
                       argument.zeroed ? ", which the caller zeroes first" : "");
  }
  std::string line = to_string(argument.type) + ' ' + name;
  if (find_named(blueprint.task.axes, argument.name) != nullptr) return line;
  const char* relation = contains(blueprint.pinned, argument.name) ? "must be"
                         : is_floating(argument.type)              ? "was timed as"
                                                                   : "was checked only as";
  return fmt::format("{}, which {} {}", line, relation, argument.value.text());
}

std::string axis_line(const Axis& axis) {
  if (axis.derived) return fmt::format("{} = {}", axis.name, axis.derived->text());
  Strings values;
  for (const std::int64_t value : axis.listed) values.push_back(std::to_string(value));
  if (!axis.is_range()) return fmt::format("{} = {}", axis.name, join(values, " or "));
  return fmt::format("{} from {} to {}{}", axis.name, axis.min, axis.max,
                     axis.step > 1 ? fmt::format(" in steps of {}", axis.step) : "");
}

std::string size_lines(const Blueprint& blueprint) {
  Strings lines;
  for (const Axis& axis : blueprint.task.axes) lines.push_back("  " + axis_line(axis));
  for (const Expression& requirement : blueprint.requirements) lines.push_back("  " + requirement.text());
  append(lines, {"", "The first of these whose condition holds runs:", ""});
  for (const Build& build : blueprint.builds) {
    const std::string condition = condition_of(build);
    lines.push_back(fmt::format("  {}: {}", trim(build.kernel_name() + ' ' + to_string(build.variant.params)),
                                condition == "1" ? "always" : condition));
  }
  return join(lines, "\n");
}

std::string conduct_of(const Blueprint& blueprint) {
  std::string text = blueprint.language != Language::cuda ? "`stream` is not used."
                     : blueprint.only_enqueues() ? "It adds its work to `stream`, a cudaStream_t of the current device."
                                                 : "The kernel takes no stream, so the call waits for the current "
                                                   "device before and after it, and cannot be captured in a graph.";
  if (blueprint.has_state()) {
    text += " The kernel holds state for one shape at a time. A call with other sizes than the last sets it up anew";
    text += blueprint.language == Language::cuda ? ", which waits for the device and may spoil graphs captured before."
                                                 : ".";
  }
  const auto fills_constant = [](const Build& build) {
    const std::vector<Step>& steps = build.variant.kernel->steps;
    return std::ranges::find(steps, Step::Kind::constant, &Step::kind) != steps.end();
  };
  if (std::ranges::any_of(blueprint.builds, fills_constant))
    text += " It fills __constant__ memory, so calls on different streams must not overlap.";
  return text;
}

std::string cmake_word(const std::string& text) {
  std::string word;
  for (const char letter : text)
    word += (contains(std::string_view("\\\"$;"), letter) ? "\\" : "") + std::string(1, letter);
  return '"' + word + '"';
}

std::string example_value(const Argument& argument, const Scope& scope) {
  if (argument.is_tensor()) return fmt::format("zeros({:.0f})", byte_count(argument, scope));
  const Number value = scope.at(argument.name);
  if (!is_floating(argument.type)) return std::to_string(std::get<0>(value));
  if (size_of(argument.type) < 4) return fmt::format("{:#x}", encode(argument.type, to_real(value)));
  return argument.type == Type::f32 ? fmt::format("{:#}f", static_cast<float>(to_real(value)))
                                    : c_number(to_real(value));
}

}  // namespace

std::string summary_of(const Blueprint& blueprint) {
  const Shipment& shipment = blueprint.shipment;
  Strings lines = {
      fmt::format("{}{}{}", blueprint.task.name, blueprint.task.description.empty() ? "" : ": ",
                  trim(blueprint.task.description)),
      "",
      fmt::format("Exported by hone for {} ({}).{}", shipment.device.name, blueprint.architecture,
                  shipment.checked ? " It was checked there, at sizes drawn from those that it takes." : "")};
  for (const Timing& timing : shipment.timings) {
    lines.push_back(fmt::format("It took {:.1f} us{}{}, with a {} cache.", timing.time_us.value,
                                timing.axes.empty() ? "" : " at ", to_string(timing.axes),
                                timing.warm ? "warm" : "cold"));
  }
  if (!shipment.not_checked.empty()) lines.push_back("Not checked: " + join(shipment.not_checked, "; ") + '.');
  for (const std::string& note : blueprint.notes) lines.push_back("Note: " + note + '.');
  return c_comment(join(lines, "\n"));
}

std::string call_head_of(const Blueprint& blueprint) {
  Strings parameters;
  for (const Argument& parameter : blueprint.parameters)
    parameters.push_back(c_type(parameter) + ' ' + c_identifier(parameter.name));
  return c_wrapped(fmt::format("int {}({}, void* workspace, size_t workspace_bytes, void* stream)", blueprint.symbol,
                               join(parameters)));
}

std::string prepare_head_of(const Blueprint& blueprint) {
  std::string axes;
  for (const Axis& axis : blueprint.free_axes) axes += fmt::format("int64_t {}, ", c_identifier(axis.name));
  return c_wrapped(fmt::format("int {}_prepare({}size_t* workspace_bytes)", blueprint.symbol, axes));
}

std::string header_of(const Blueprint& blueprint) {
  Strings arguments;
  for (const Argument& parameter : blueprint.parameters)
    arguments.push_back("  " + argument_line(blueprint, parameter));
  std::string guard = blueprint.symbol + "_H";
  std::ranges::transform(guard, guard.begin(), ::toupper);
  return fill_template("header.in", {{"summary", summary_of(blueprint)},
                                     {"symbol", blueprint.symbol},
                                     {"guard", guard},
                                     {"alignment", std::to_string(kExportAlignment)},
                                     {"arguments", c_comment(join(arguments, "\n"))},
                                     {"sizes", c_comment(size_lines(blueprint))},
                                     {"conduct", c_comment('\n' + conduct_of(blueprint))},
                                     {"call_head", call_head_of(blueprint)},
                                     {"prepare_head", prepare_head_of(blueprint)}});
}

std::string example_of(const Blueprint& blueprint) {
  const Shape& shape = blueprint.shipment.targets.front().shape;
  const Scope scope = blueprint.task.scope_at(shape);
  Strings declarations;
  Strings arguments;
  for (const Argument& parameter : blueprint.parameters) {
    arguments.push_back(c_identifier(parameter.name));
    declarations.push_back(fmt::format("  {}{} {} = {};", parameter.is_tensor() ? "" : "const ", c_type(parameter),
                                       arguments.back(), example_value(parameter, scope)));
  }
  std::string axes;
  for (const Axis& axis : blueprint.free_axes) axes += c_identifier(axis.name) + ", ";
  return fill_template(blueprint.language == Language::cuda ? "example_cuda.in" : "example_cpu.in",
                       {{"symbol", blueprint.symbol},
                        {"declarations", join(declarations, "\n")},
                        {"axes", axes},
                        {"arguments", join(arguments)},
                        {"shape", (shape.empty() ? "" : " at ") + to_string(shape)}});
}

std::string cmake_file_of(const Blueprint& blueprint) {
  const std::string language = blueprint.language == Language::cuda ? "CUDA"
                               : blueprint.language == Language::c  ? "C"
                                                                    : "CXX";
  std::string more =
      blueprint.language == Language::cuda ? fill_template("cmake_cuda.in", {{"symbol", blueprint.symbol}}) : "";
  for (const std::string& folder : blueprint.flags.include_folders)
    more += fmt::format("target_include_directories({} PRIVATE {})\n", blueprint.symbol, cmake_word(folder));
  for (const std::string& folder : blueprint.flags.library_folders)
    more += fmt::format("target_link_directories({} PUBLIC {})\n", blueprint.symbol, cmake_word(folder));
  if (!more.empty()) more.pop_back();
  Strings libraries = blueprint.flags.libraries;
  append(libraries, {"-fopenmp", "-pthread", "-lm"});
  return fill_template("cmake.in", {{"symbol", blueprint.symbol},
                                    {"file", blueprint.source_name(0)},
                                    {"runtime", blueprint.language == Language::cuda ? " CUDA::cudart_static" : ""},
                                    {"language", language},
                                    {"languages", language == "C"     ? "C"
                                                  : language == "CXX" ? "C CXX"
                                                                      : "C CXX CUDA"},
                                    {"options", join(blueprint.options, " ")},
                                    {"libraries", join(libraries, " ")},
                                    {"more", more}});
}

}  // namespace hone
