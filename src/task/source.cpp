#include "task/source.hpp"

#include <algorithm>
#include <span>

#include "task/scanner.hpp"

namespace hone {
namespace {

/// The length of the string or character literal at `at`, or 0.
std::size_t literal_length(std::string_view source, std::size_t at) {
  const char quote = source[at];
  const char before = at > 0 ? source[at - 1] : ' ';
  if (quote != '"' && (quote != '\'' || is_name_part(before))) return 0;  // 1'000 is a number
  const std::string_view text = source.substr(at);
  if (const std::size_t open = text.substr(0, 18).find('('); before == 'R' && open != std::string_view::npos) {
    const std::string close = fmt::format("){}\"", text.substr(1, open - 1));
    return std::min(std::min(text.find(close), text.size()) + close.size(), text.size());
  }
  std::size_t end = 1;
  while (end < text.size() && text[end] != quote && text[end] != '\n') end += text[end] == '\\' ? 2 : 1;
  return std::min(end + 1, text.size());
}

/// The length of the comment that opens `text`, or 0.
std::size_t comment_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return std::min(text.find("*/", 2), text.size() - 2) + 2;
  return 0;
}

std::size_t preprocessor_line_length(std::string_view text) {
  std::size_t end = text.find('\n');
  while (end != std::string_view::npos && text[end - 1] == '\\') end = text.find('\n', end + 1);
  return std::min(end, text.size());
}

using Tokens = std::span<const Token>;

bool has(Tokens tokens, std::string_view text) { return std::ranges::find(tokens, text, &Token::text) != tokens.end(); }

/// The index of the bracket that closes the one at `open`, or the size if there is none.
std::size_t closing(Tokens tokens, std::size_t open, std::string_view close) {
  int depth = 0;
  for (std::size_t i = open; i < tokens.size(); ++i) {
    if (tokens[i].text == tokens[open].text) ++depth;
    if (tokens[i].text == close && --depth == 0) return i;
  }
  return tokens.size();
}

/// The name of each parameter in a list: the last word before any `[` or `=`.
Strings parameter_names(Tokens list) {
  Strings names;
  bool named = false;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const std::string& text = list[i].text;
    if (names.empty() || text == ",") {
      names.emplace_back();
      named = false;
    }
    if (text == "<" && !named) i = closing(list, i, ">");
    named = named || text == "[" || text == "=";
    if (!named && is_name_start(text[0])) names.back() = text;
  }
  return names == Strings{"void"} ? Strings() : names;
}

/// Reads the tokens before a `{` or `;`. The name stays empty unless they are a function's head.
FunctionHead read_head(Tokens head) {
  static const Strings kAttributes = {"__attribute__", "__launch_bounds__", "__cluster_dims__", "__maxnreg__",
                                      "noexcept",      "decltype",          "alignas",          "requires",
                                      "__align__",     "_Alignas"};
  FunctionHead function{.extern_c = has(head, "\"C\"")};
  for (const char* word : {"static", "inline", "__global__", "__device__"}) function.internal |= has(head, word);
  for (std::size_t i = 1; i < head.size(); ++i) {
    if (head[i].text == "=") return {.extern_c = function.extern_c};  // a variable
    if (head[i].text == "[") i = std::min(closing(head, i, "]"), head.size() - 1);
    if (head[i].text == "<") i = std::min(closing(head, i, ">"), head.size() - 1);
    if (head[i].text != "(") continue;
    const std::size_t close = closing(head, i, ")");
    if (const Token& before = head[i - 1]; is_name_start(before.text[0]) && !contains(kAttributes, before.text)) {
      function.name = before.text;
      function.line = before.line;
      function.parameters = parameter_names(head.subspan(i + 1, close - i - 1));
    }
    i = close;
  }
  return function;
}

}  // namespace

std::vector<Directive> find_directives(std::string_view source, const std::string& file) {
  std::vector<Directive> directives;
  int number = 0;
  for (const std::string& line : split(source, '\n')) {
    ++number;
    std::string_view text = trim(line);
    if (!text.starts_with("//") && !text.starts_with("/*") && !text.starts_with('#')) continue;
    text = trim(text.substr(std::min(text.find_first_not_of("/*#"), text.size())));
    if (!text.starts_with("hone:") || text.starts_with("hone::")) continue;
    text = text.substr(5, std::min(text.find(" //"), text.find("*/")) - 5);
    directives.push_back({std::string(trim(text)), {file, number}});
  }
  return directives;
}

std::string blank_comments(std::string_view source) {
  std::string code(source);
  for (std::size_t at = 0; at < source.size();) {
    const std::size_t comment = comment_length(source.substr(at));
    for (char& letter : std::span(code).subspan(at, comment)) letter = letter == '\n' ? '\n' : ' ';
    at += std::max({comment, literal_length(source, at), std::size_t{1}});
  }
  return code;
}

std::vector<Token> tokenize(std::string_view source) {
  const std::string code = blank_comments(source);
  std::vector<Token> tokens;
  int line = 1;
  for (std::size_t at = 0; at < code.size();) {
    const std::string_view rest = std::string_view(code).substr(at);
    const std::size_t word = std::ranges::find_if_not(rest, is_name_part) - rest.begin();
    const std::size_t skipped = rest[0] == '#' ? preprocessor_line_length(rest) : 0;
    const std::string_view text = rest.substr(0, std::max({word, skipped, literal_length(code, at), std::size_t{1}}));
    if (skipped == 0 && !trim(text).empty()) tokens.push_back({std::string(text), line});
    line += static_cast<int>(std::ranges::count(text, '\n'));
    at += text.size();
  }
  return tokens;
}

std::vector<FunctionHead> find_functions(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  std::vector<FunctionHead> functions;
  Strings declared_extern_c;
  std::vector<bool> scope_is_extern_c = {false};
  for (std::size_t start = 0, i = 0; i < tokens.size(); ++i) {
    const std::string& text = tokens[i].text;
    if (text != "{" && text != "}" && text != ";") continue;
    const Tokens head = Tokens(tokens).subspan(start, i - start);
    FunctionHead function = read_head(head);
    function.extern_c = function.extern_c || scope_is_extern_c.back() || contains(declared_extern_c, function.name);
    if (text == "}") {
      if (scope_is_extern_c.size() > 1) scope_is_extern_c.pop_back();
    } else if (text == ";") {
      if (function.extern_c && !function.name.empty()) declared_extern_c.push_back(function.name);
    } else if (has(head, "namespace") || (!head.empty() && head.back().text == "\"C\"")) {
      scope_is_extern_c.push_back(function.extern_c);
    } else {
      if (!function.name.empty()) functions.push_back(function);
      i = closing(tokens, i, "}");
    }
    start = i + 1;
  }
  return functions;
}

Strings template_parameters(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  Strings names;
  for (std::size_t i = 1; i < tokens.size(); ++i) {
    if (tokens[i - 1].text != "template" || tokens[i].text != "<") continue;
    const std::size_t close = closing(tokens, i, ">");
    append(names, parameter_names(Tokens(tokens).subspan(i + 1, close - i - 1)));
    i = close;
  }
  return names;
}

std::string line_marker(const Location& where) {
  std::string file = replace_all(replace_all(printable(where.file), "\\", "\\\\"), "\"", "\\\"");
  return fmt::format("#line {} \"{}\"\n", std::max(where.line, 1), replace_all(std::move(file), "\n", "?"));
}

}  // namespace hone
