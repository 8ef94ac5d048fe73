#include "init/source_file.hpp"

#include "expression/expression.hpp"
#include "init/structs.hpp"

namespace hone {

SourceFile read_source_file(const std::string& source) {
  const Outline outline = outline_of(source);
  SourceFile file{.items = items_of(outline)};
  for (const MacroDefinition& macro : outline.macros) {
    file.definitions.push_back({macro.name, (macro.has_parameters ? "" : " ") + macro.value});
    if (!macro.has_parameters && !macro.value.empty() && file.aliases.emplace(macro.name, macro.words).second)
      file.macros.push_back({macro.name, macro.value});
  }
  for (const Item& item : file.items) {
    const Strings& head = item.head;
    if (head.size() < 3 || !item.body.empty()) continue;
    if (head[0] == "typedef") file.aliases[head.back()] = {head.begin() + 1, head.end() - 1};
    if (head[0] == "using" && head[2] == "=") file.aliases[head[1]] = {head.begin() + 3, head.end()};
  }
  file.structs = structs_in(texts_of(outline.tokens));
  return file;
}

std::optional<std::int64_t> whole_value(const Param& macro) {
  try {
    const Number value = Expression::parse(macro.value, {}).natural({});
    if (macro.value.find('.') == std::string::npos && std::holds_alternative<std::int64_t>(value))
      return std::get<std::int64_t>(value);
  } catch (const BadInput&) {
    // It is some other text.
  }
  return std::nullopt;
}

}  // namespace hone
