#include "init/task_text.hpp"

namespace hone {
namespace {

std::string toml_string(const std::string& text) {
  const std::string escaped = replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"");
  return '"' + replace_all(escaped, "\n", "\\n") + '"';
}

/// Nothing for one without entries.
std::string toml_table(const std::string& head, const Params& entries) {
  std::string text = entries.empty() ? "" : '\n' + head + '\n';
  for (const auto& [name, value] : entries) text += fmt::format("{} = {}\n", name, value);
  return text;
}

}  // namespace

std::string task_text(const Params& keys, const SketchedSignature& signature, const SketchedSizes& sizes,
                      const std::string& file, const KernelLines& lines) {
  std::string text;
  for (const auto& [name, value] : keys) text += fmt::format("{} = {}\n", name, toml_string(value));
  text += "\nargs = [\n";
  Params inputs;
  for (const SketchedArgument& argument : signature.arguments) {
    text += fmt::format("  {},\n", toml_string(to_string(argument)));
    if (!argument.rule.empty()) inputs.push_back({argument.name, argument.rule});
  }
  text += "]\n" + toml_table("[inputs]", inputs) + toml_table("[axes]", sizes.axes);
  for (const Params& shape : sizes.shapes) text += toml_table("[[shapes]]", shape);
  if (lines.used.empty()) return text;
  text += fmt::format("\n[kernels.{}]\nhone = [\n", toml_string(file));
  for (const std::string& line : lines.offered) text += fmt::format("  # {},\n", toml_string(line));
  for (const std::string& line : lines.used) text += fmt::format("  {},\n", toml_string(line));
  return text + "]\n";
}

std::string with_steps(std::string text, const Strings& axes, int step) {
  for (const std::string& axis : axes)
    text = replace_all(text, fmt::format("\n{} = {{ min = 1,", axis),
                       fmt::format("\n{0} = {{ step = {1}, min = {1},", axis, step));
  return text;
}

}  // namespace hone
