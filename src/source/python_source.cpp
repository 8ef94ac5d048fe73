#include "source/python_source.hpp"

#include <algorithm>
#include <map>

#include "expression/scanner.hpp"
#include "source/autotune.hpp"

namespace hone {
namespace {

std::string leading_name(std::string_view text) { return {text.begin(), std::ranges::find_if_not(text, is_name_part)}; }

/// A tuned value as Python spells it: a word becomes a string.
std::string python_literal(const std::string& value) {
  static const std::map<std::string, std::string> kWords = {
      {"true", "True"}, {"false", "False"}, {"True", "True"}, {"False", "False"}, {"None", "None"}};
  if (kWords.contains(value)) return kWords.at(value);
  if (is_name_start(value.front())) return '"' + value + '"';
  const bool is_hexadecimal = value.find_first_of("xX") != std::string::npos;
  return value.substr(0, value.find_last_not_of(is_hexadecimal ? "uUlL" : "uUlLfF") + 1);
}

/// Where the value stands in a line of code that assigns to `name`, or nothing. In `tl.constexpr(64)` that is `64`.
std::optional<std::pair<std::size_t, std::size_t>> assigned_value(const std::string& code, const std::string& name) {
  const std::size_t equals = code.find('=');
  if (leading_name(code) != name || equals == std::string::npos || code.compare(equals, 2, "==") == 0) return {};
  const std::string_view between = trim(std::string_view(code).substr(name.size(), equals - name.size()));
  const std::size_t first = code.find_first_not_of(' ', equals + 1);
  if ((!between.empty() && !between.starts_with(':')) || first == std::string::npos) return {};
  const std::size_t end = code.find_last_not_of(' ') + 1;
  constexpr std::string_view kWrapper = "constexpr(";
  if (const std::size_t wrapper = code.find(kWrapper, first); wrapper != std::string::npos && code[end - 1] == ')')
    return std::pair(wrapper + kWrapper.size(), end - 1);
  return std::pair(first, end);
}

}  // namespace

std::string python_code(const std::string& source) {
  std::string code = source;
  for (std::size_t at = 0; at < source.size();) {
    const char letter = source[at];
    std::size_t first = at;
    std::size_t end = at;
    std::string quote;
    if (letter == '#') end = std::min(source.find('\n', at), source.size());
    if (letter == '"' || letter == '\'') {
      quote.assign(source.compare(at, 3, std::string(3, letter)) == 0 ? 3 : 1, letter);
      end = first = at + quote.size();
      while (end < source.size() && source.compare(end, quote.size(), quote) != 0) end += source[end] == '\\' ? 2 : 1;
      end = std::min(end, source.size());
    }
    for (std::size_t i = first; i < end; ++i) code[i] = code[i] == '\n' ? '\n' : ' ';
    at = std::max(end + quote.size(), at + 1);
  }
  return code;
}

Strings imported_packages(const std::string& source) {
  Strings packages;
  for (const std::string& line : split(replace_all(python_code(source), ";", "\n"), '\n')) {
    const std::string_view statement = trim(line);
    if (statement.starts_with("from ")) add_once(packages, leading_name(trim(statement.substr(5))));
    if (!statement.starts_with("import ")) continue;
    for (const std::string& module : split(statement.substr(7), ',')) add_once(packages, leading_name(trim(module)));
  }
  return packages;
}

bool imports(const std::string& source, std::string_view package) {
  return contains(imported_packages(source), package);
}

bool compiles_as_it_runs(const std::string& source) {
  const std::string code = python_code(source);
  return std::ranges::any_of(Strings{"compile", "triton", "cpp_extension", "jit"},
                             [&](const std::string& word) { return code.find(word) != std::string::npos; });
}

std::optional<Item> find_python_function(const std::string& source, const std::string& name) {
  const std::string code = '\n' + python_code(source);
  const std::string head = fmt::format("\ndef {}(", name);
  const std::size_t start = code.rfind(head);
  if (start == std::string::npos) return std::nullopt;
  Item function{.name = name, .name_line = 1 + static_cast<int>(std::ranges::count(code.substr(0, start), '\n'))};
  std::string outermost;
  int depth = 0;
  for (const char letter : code.substr(start + head.size())) {
    depth += contains(std::string_view("([{"), letter) ? 1 : contains(std::string_view(")]}"), letter) ? -1 : 0;
    if (depth < 0) break;
    if (depth == 0) outermost += letter;
  }
  for (const std::string& parameter : split(outermost, ',')) {
    if (const std::string word = leading_name(trim(parameter)); !word.empty()) function.parameters.push_back({word});
  }
  return function;
}

SourceWithMacros assign_macros(const std::string& original, const Params& macros) {
  const std::string source = with_chosen_configurations(original, macros);
  Strings lines = split(source, '\n');
  const Strings code = split(python_code(source), '\n');
  std::string missing;
  for (const Param& macro : macros) {
    bool assigned = false;
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const auto value = assigned_value(code[i], macro.name);
      if (value) lines[i].replace(value->first, value->second - value->first, python_literal(macro.value));
      assigned = assigned || value;
    }
    if (!assigned) missing += fmt::format("{} = {}\n", macro.name, python_literal(macro.value));
  }
  return {join(lines, "\n"), missing};
}

std::string insert_statements(const std::string& source, const std::string& statements) {
  if (statements.empty()) return source;
  Strings lines = split(source, '\n');
  const Strings code = split(python_code(source), '\n');
  const auto first = std::ranges::find_if(code, [](const std::string& line) {
    return line.find_first_not_of(" \t\"'r") != std::string::npos && !line.starts_with("from __future__");
  });
  lines.insert(lines.begin() + (first - code.begin()), statements.substr(0, statements.size() - 1));
  return join(lines, "\n");
}

}  // namespace hone
