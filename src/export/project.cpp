#include "export/project.hpp"

#include <algorithm>

#include "export/c_text.hpp"

namespace hone {
namespace {

std::string argument_line(const ExportLayout& layout, const Argument& argument) {
  const std::string name = c_identifier(argument.name);
  if (argument.is_tensor()) {
    return fmt::format("{} {} {}[{}]{}", to_string(argument.role), to_string(argument.type), name,
                       join(extent_texts(argument)),
                       argument.zeroed           ? ", which the caller zeroes first"
                       : argument.may_be.empty() ? packing_remark(argument)
                                                 : ", which may be " + argument.may_be);
  }
  std::string line = to_string(argument.type) + ' ' + name;
  if (find_named(layout.task.axes, argument.name) != nullptr) return line;
  const char* relation = contains(layout.pinned, argument.name) ? "must be"
                         : is_floating(argument.type)           ? "was timed as"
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

std::string size_lines(const ExportLayout& layout) {
  Strings lines;
  for (const Axis& axis : layout.task.axes) lines.push_back("  " + axis_line(axis));
  for (const Expression& requirement : layout.requirements) lines.push_back("  " + requirement.text());
  append(lines, {"", "The first of these whose condition holds runs:", ""});
  for (const Build& build : layout.builds) {
    const std::string condition = condition_of(build);
    lines.push_back(fmt::format("  {}, on tensors aligned to {} bytes: {}",
                                trim(build.kernel_name() + ' ' + to_string(build.variant.plan.params)),
                                build.variant.plan.alignment, condition == "1" ? "always" : condition));
  }
  return join(lines, "\n");
}

std::string conduct_of(const ExportLayout& layout) {
  const bool is_on_default = std::ranges::all_of(layout.builds, [](const Build& build) {
    return build.variant.kernel->takes_stream() || !build.variant.kernel->runs_host_code() ||
           keeps_to_default_stream(*build.variant.kernel);
  });
  std::string text =
      layout.language != Language::cuda ? "`stream` is not used."
      : layout.only_enqueues()          ? "It adds its work to `stream`, a cudaStream_t of the current device."
      : is_on_default
          ? "The kernel works on the default stream, in order with `stream`. It cannot be captured in a graph."
          : "The kernel takes no stream, so the call waits for the current "
            "device before and after it, and cannot be captured in a graph.";
  if (layout.has_state()) {
    text += " The kernel holds state for one shape at a time. A call with other sizes than the last sets it up anew";
    text +=
        layout.language == Language::cuda ? ", which waits for the device and may spoil graphs captured before." : ".";
  }
  const auto fills_constant = [](const Build& build) { return build.variant.plan.has_step(Step::Kind::constant); };
  if (std::ranges::any_of(layout.builds, fills_constant))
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

std::string summary_of(const ExportLayout& layout) {
  const ExportSpec& spec = layout.spec;
  Strings lines = {fmt::format("{}{}{}", layout.task.name, layout.task.description.empty() ? "" : ": ",
                               trim(layout.task.description)),
                   "",
                   fmt::format("Exported by hone for {} ({}).{}", spec.device.name, layout.architecture,
                               spec.checked ? " It was checked there, at sizes drawn from those that it takes." : "")};
  for (const Timing& timing : spec.timings) {
    lines.push_back(fmt::format("It took {:.1f} us{}{}, with a {} cache.", timing.time_us.value,
                                timing.axes.empty() ? "" : " at ", to_string(timing.axes),
                                timing.warm ? "warm" : "cold"));
  }
  if (!spec.not_checked.empty()) lines.push_back("Not checked: " + join(spec.not_checked, "; ") + '.');
  for (const std::string& note : layout.notes) lines.push_back("Note: " + note + '.');
  return c_comment(join(lines, "\n"));
}

std::string call_head_of(const ExportLayout& layout) {
  Strings parameters;
  for (const Argument& parameter : layout.parameters)
    parameters.push_back(c_type(parameter) + ' ' + c_identifier(parameter.name));
  return c_wrapped(fmt::format("int {}({}, void* workspace, size_t workspace_bytes, void* stream)", layout.symbol,
                               join(parameters)));
}

std::string prepare_head_of(const ExportLayout& layout) {
  std::string axes;
  for (const Axis& axis : layout.free_axes) axes += fmt::format("int64_t {}, ", c_identifier(axis.name));
  return c_wrapped(fmt::format("int {}_prepare({}size_t* workspace_bytes)", layout.symbol, axes));
}

std::string header_of(const ExportLayout& layout) {
  Strings arguments;
  for (const Argument& parameter : layout.parameters) arguments.push_back("  " + argument_line(layout, parameter));
  std::string macro = layout.symbol;
  std::ranges::transform(macro, macro.begin(), ::toupper);
  return fill_template("header.in", {{"summary", summary_of(layout)},
                                     {"symbol", layout.symbol},
                                     {"macro", macro},
                                     {"alignment", std::to_string(layout.alignment())},
                                     {"arguments", c_comment(join(arguments, "\n"))},
                                     {"sizes", c_comment(size_lines(layout))},
                                     {"conduct", c_comment('\n' + conduct_of(layout))},
                                     {"call_head", call_head_of(layout)},
                                     {"prepare_head", prepare_head_of(layout)}});
}

std::string example_of(const ExportLayout& layout) {
  const Shape& shape = layout.spec.targets.front().shape;
  const Scope scope = layout.task.scope_at(shape);
  Strings declarations;
  Strings arguments;
  for (const Argument& parameter : layout.parameters) {
    arguments.push_back(c_identifier(parameter.name));
    declarations.push_back(fmt::format("  {}{} {} = {};", parameter.is_tensor() ? "" : "const ", c_type(parameter),
                                       arguments.back(), example_value(parameter, scope)));
  }
  std::string axes;
  for (const Axis& axis : layout.free_axes) axes += c_identifier(axis.name) + ", ";
  return fill_template(layout.language == Language::cuda ? "example_cuda.in" : "example_cpu.in",
                       {{"symbol", layout.symbol},
                        {"declarations", join(declarations, "\n")},
                        {"axes", axes},
                        {"arguments", join(arguments)},
                        {"shape", (shape.empty() ? "" : " at ") + to_string(shape)}});
}

std::string cmake_file_of(const ExportLayout& layout) {
  const std::string language = layout.language == Language::cuda ? "CUDA"
                               : layout.language == Language::c  ? "C"
                                                                 : "CXX";
  std::string more =
      layout.language == Language::cuda ? fill_template("cmake_cuda.in", {{"symbol", layout.symbol}}) : "";
  for (const std::string& folder : layout.flags.include_folders)
    more += fmt::format("target_include_directories({} PRIVATE {})\n", layout.symbol, cmake_word(folder));
  for (const std::string& folder : layout.flags.library_folders)
    more += fmt::format("target_link_directories({} PUBLIC {})\n", layout.symbol, cmake_word(folder));
  if (!more.empty()) more.pop_back();
  Strings libraries = layout.flags.libraries;
  append(libraries, {"-fopenmp", "-pthread", "-lm"});
  return fill_template("cmake.in", {{"symbol", layout.symbol},
                                    {"file", layout.source_name(0)},
                                    {"runtime", layout.language == Language::cuda ? " CUDA::cudart_static" : ""},
                                    {"language", language},
                                    {"languages", language == "C"     ? "C"
                                                  : language == "CXX" ? "C CXX"
                                                                      : "C CXX CUDA"},
                                    {"options", join(layout.options, " ")},
                                    {"libraries", join(libraries, " ")},
                                    {"more", more}});
}

}  // namespace hone
