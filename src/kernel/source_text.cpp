#include "kernel/source_text.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "source/includes.hpp"
#include "source/lexer.hpp"
#include "source/outline.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

bool is_narrow(Type type) { return is_floating(type) && size_of(type) < 4; }

std::string alias_in_cuda(const std::string& name, Type type) {
  static const std::map<Type, std::pair<const char*, const char*>> kNarrow = {
      {Type::f16, {"cuda_fp16.h", "__half"}},
      {Type::bf16, {"cuda_bf16.h", "__nv_bfloat16"}},
      {Type::e4m3, {"cuda_fp8.h", "__nv_fp8_e4m3"}},
      {Type::e5m2, {"cuda_fp8.h", "__nv_fp8_e5m2"}}};
  const auto& [header, spelling] = kNarrow.at(type);
  return fmt::format("#include <{}>\nnamespace hone {{ using {} = {}; }}\n", header, name, spelling);
}

/// A narrow floating-point type is spelt as its bits, since not every device has `half`.
std::string spelling_in_opencl(Type type) {
  static const std::map<int, std::string> kIntegers = {{1, "char"}, {2, "short"}, {4, "int"}, {8, "long"}};
  if (is_floating(type) && !is_narrow(type)) return c_name(type);
  return (!is_floating(type) && is_signed(type) ? "" : "u") + kIntegers.at(size_of(type));
}

std::string alias_in(Language language, const std::string& name, Type type) {
  if (language == Language::opencl) return fmt::format("typedef {} hone_{};\n", spelling_in_opencl(type), name);
  if (language == Language::c) return fmt::format("typedef {} hone_{};\n", c_name(type), name);
  if (is_narrow(type) && language == Language::cuda) return alias_in_cuda(name, type);
  const std::string spelling = is_narrow(type) ? to_string(type) : type == Type::boolean ? "bool" : c_name(type);
  return fmt::format("{}namespace hone {{ using {} = {}; }}\n",
                     is_narrow(type) ? shipped("include/hone/narrow.hpp") : "", name, spelling);
}

bool is_marker(const std::string& line) { return line.starts_with("#line "); }

std::string define(const Param& macro) { return fmt::format("#define {} {}", macro.name, macro.value); }

std::string preamble(const Kernel& kernel, const TypeAliases& types, const Params& macros) {
  std::string text;
  for (const auto& [name, type] : types) text += alias_in(kernel.language, name, type);
  for (const Param& macro : macros) {
    if (!contains(kernel.template_names, macro.name)) text += define(macro) + '\n';
  }
  return text;
}

/// The CUDA toolkit's headers that open a source, and the index of the line after the last of them.
struct Opening {
  std::string includes;
  std::size_t end = 0;
};

/// They go before the macros, so that they can be precompiled, and so that `BLOCK_THREADS` can be tuned though CUB has
/// the name too. A macro that is meant for them keeps them behind it.
Opening opening_of(const Kernel& kernel, const Params& macros) {
  const auto starts_with_any = [](const std::string& text, const Strings& starts) {
    return std::ranges::any_of(starts, [&](const std::string& start) { return text.starts_with(start); });
  };
  const auto is_for_headers = [&](const Param& macro) {
    return starts_with_any(macro.name, {"_", "CUB_", "CUDA_", "CCCL_", "THRUST_", "NDEBUG"});
  };
  Opening opening;
  if (kernel.language != Language::cuda || std::ranges::any_of(macros, is_for_headers)) return opening;
  const Strings lines = split(kernel.source, '\n');
  const Strings code = split(blank_comments(kernel.source), '\n');
  for (std::size_t i = 0; i < code.size(); ++i) {
    const std::string line(trim(code[i]));
    if (line.empty() || is_marker(line)) continue;
    if (!line.starts_with("#include <") || !line.ends_with('>') || lines[i].find("/*") != std::string::npos) break;
    const std::string header = line.substr(line.find('<') + 1);
    if (starts_with_any(header, {"cub/", "cuda/", "cuda_", "cooperative_groups", "mma.h", "thrust/"})) {
      opening = {opening.includes + line + '\n', i + 1};
    } else if (header.find_first_of("./") != std::string::npos &&
               !starts_with_any(header, {"std", "math.h", "float.h"})) {
      break;
    }
  }
  return opening;
}

/// The source's lines, with the macros' values in place of its own.
Strings lines_with(const std::string& source, const Params& macros) {
  Strings lines = split(source, '\n');
  const Strings code = split(blank_comments(source), '\n');
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = trim(code[i]);
    if (!line.starts_with('#') || line.ends_with('\\')) continue;
    const Strings parts = words(line.substr(1));
    const Param* macro = parts.size() >= 2 && parts[0] == "define" ? find_named(macros, parts[1]) : nullptr;
    if (macro != nullptr) lines[i] = define(*macro) + lines[i].substr(code[i].find_last_not_of(" \t") + 1);
  }
  return lines;
}

/// A `hone:` line's text, with only the chosen value if it is a `tune` line, and with whole paths if it has flags.
std::string settled(const std::string& directive, const Kernel& kernel, const Params& params) {
  const Strings parts = words(replace_all(directive, "=", " "));
  if (!parts.empty() && parts[0] == "flags") {
    Flags flags;
    add_flags(flags, directive.substr(parts[0].size()), kernel.flags.base, {kernel.name});
    return "flags " + to_string(flags_with(flags, params));
  }
  const Param* param = parts.size() >= 2 && parts[0] == "tune" ? find_named(params, parts[1]) : nullptr;
  return param != nullptr ? fmt::format("tune {} = {}", param->name, param->value) : directive;
}

void settle_directives(Strings& lines, const Kernel& kernel, const Params& params) {
  for (const Directive& directive : directives_in(kernel.source, kernel.name, kernel.language)) {
    std::string& line = lines[directive.where.line - 1];
    if (!directive.text.empty()) line = replace_all(line, directive.text, settled(directive.text, kernel, params));
  }
}

std::string python_to_keep(const Kernel& kernel, const Params& params) {
  SourceWithMacros text = assign_macros(kernel.source, params);
  Strings lines = split(text.source, '\n');
  settle_directives(lines, kernel, params);
  std::string directives;
  for (const std::string& line : kernel.outside_lines) directives += "# hone: " + settled(line, kernel, params) + '\n';
  return insert_statements(join(lines, "\n"), directives + text.missing);
}

bool is_in_steps(const Kernel& kernel, const std::string& name) {
  std::vector<const Expression*> expressions;
  for (const Step& step : kernel.steps) {
    for (const auto* list : {&step.arguments, &step.grid, &step.block}) {
      for (const Expression& expression : *list) expressions.push_back(&expression);
    }
    expressions.push_back(&step.shared_bytes);
  }
  for (const ForLoop& loop : kernel.loops.all()) expressions.push_back(&loop.extent);
  return std::ranges::any_of(expressions, [&](const Expression* used) { return contains(used->names(), name); });
}

/// Leaves out those that only shape a launch or a call, so that their trials share one build.
Params macros_for_compiler(const Kernel& kernel, Params macros) {
  const std::string code = blank_comments(kernel.source) + join(kernel.flags.options);
  // Pasted tokens and unseen headers could spell any name.
  if (code.find("##") != std::string::npos || !kernel.flags.include_folders.empty()) return macros;
  std::erase_if(macros, [&](const Param& macro) {
    return code.find(macro.name) == std::string::npos && is_in_steps(kernel, macro.name);
  });
  return macros;
}

}  // namespace

std::string source_to_build(const Kernel& kernel, const TypeAliases& types, const Params& all_macros) {
  const Params macros = macros_for_compiler(kernel, all_macros);
  return opening_of(kernel, macros).includes + preamble(kernel, types, macros) + line_marker({kernel.name, 1}) +
         join(lines_with(kernel.source, macros), "\n") + '\n';
}

std::string source_to_keep(const Kernel& kernel, const TypeAliases& types, const Params& params) {
  if (kernel.language == Language::python) return python_to_keep(kernel, params);
  Strings lines = lines_with(kernel.source, params);
  settle_directives(lines, kernel, params);
  auto opening = static_cast<std::ptrdiff_t>(opening_of(kernel, params).end);
  opening -= std::count_if(lines.begin(), lines.begin() + opening, is_marker);
  std::erase_if(lines, is_marker);

  // The file keeps opening with its own comment.
  const auto code = std::ranges::find_if(lines, [](const std::string& line) { return !line.starts_with("//"); });
  std::string text;
  for (auto line = lines.begin(); line != code; ++line) text += *line + '\n';
  for (const std::string& line : kernel.outside_lines) text += "// hone: " + settled(line, kernel, params) + '\n';
  const auto body = std::max(code, lines.begin() + opening);
  for (auto line = code; line != body; ++line) text += *line + '\n';
  return text + preamble(kernel, types, params) + join({body, lines.end()}, "\n");
}

std::string source_with_values(const Kernel& kernel, const Params& params) {
  const std::string text =
      kernel.files.size() > 1 ? inline_own_includes(kernel.text, kernel.files.front()) : kernel.text;
  const Strings code = texts_of(tokenize(text));
  const std::vector<MacroDefinition> defined = outline_of(text).macros;
  std::string missing;
  for (const Param& param : params) {
    const auto is_mentioned = [&](const MacroDefinition& macro) { return contains(macro.words, param.name); };
    if (find_named(defined, param.name) == nullptr && !contains(kernel.template_names, param.name) &&
        (contains(code, param.name) || std::ranges::any_of(defined, is_mentioned)))
      missing += define(param) + '\n';
  }
  return missing + join(lines_with(text, params), "\n");
}

std::string source_to_show(const Kernel& kernel) {
  const bool is_python = kernel.language == Language::python;
  std::string text = kernel.files.size() > 1 ? inline_own_includes(kernel.text, kernel.files.front()) : kernel.text;
  for (const std::string& line : kernel.outside_lines)
    text += fmt::format("{}{} hone: {}\n", text.ends_with('\n') ? "" : "\n", is_python ? "#" : "//", line);
  return text;
}

}  // namespace hone
