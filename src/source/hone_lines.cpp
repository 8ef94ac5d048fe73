#include "source/hone_lines.hpp"

#include <algorithm>
#include <optional>

#include "source/lexer.hpp"

namespace hone {
namespace {

/// Without the white space in front, the no-break spaces of text from a web page included.
std::string_view after_spaces(std::string_view text) {
  constexpr std::string_view kSpaceBytes = " \t\xC2\xA0";
  return text.substr(std::min(text.find_first_not_of(kSpaceBytes), text.size()));
}

/// Tells `tune BLOCK = 64` and `entry run` from a sentence.
bool reads_like_directive(std::string_view text) {
  const Strings parts = words(text);
  if (parts.size() < 2 || !(contains(kKernelVerbs, parts[0]) || parts[0] == "each")) return false;
  if (parts[0] == "for" || parts[0] == "end") return contains(text, '<');
  return parts.size() == 2 || parts[1].starts_with('-') || text.find_first_of("=<>([") != std::string_view::npos;
}

/// `text` lies within `source`, and is what one line has after its comment marks.
std::optional<Directive> directive_in(std::string_view text, std::string_view source, const Location& where) {
  text = after_spaces(text);
  if (lower_case(std::string(text.substr(0, 4))) != "hone") return std::nullopt;
  const auto offset = static_cast<std::size_t>(text.data() - source.data());
  const std::string_view rest = after_spaces(text.substr(4, std::min(text.find(" //"), text.find("*/")) - 4));
  if (rest.starts_with(':') && !rest.starts_with("::"))
    return Directive{std::string(trim(after_spaces(rest.substr(1)))), where, offset};
  const bool lacks_colon = rest.data() != text.data() + 4 && reads_like_directive(rest);
  return lacks_colon ? std::optional(Directive{std::string(trim(rest)), where, offset}) : std::nullopt;
}

/// One run of marks, so that a line that has been commented out again does not count.
std::string_view after_marks(std::string_view line) {
  line = after_spaces(line);
  return line.substr(std::min(line.find_first_not_of("/*#!<"), line.size()));
}

template <class Visit>
void for_each_line(std::string_view text, int number, Visit visit) {
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1), ++number) {
    end = text.find('\n');
    visit(text.substr(0, end), number);
  }
}

/// Where a line of Python has its comment: at the first `#` that is outside the strings of that line.
std::size_t python_comment_in(std::string_view line) {
  char quote = 0;
  for (std::size_t at = 0; at < line.size(); at += line[at] == '\\' ? 2 : 1) {
    if (quote == 0 && line[at] == '#') return at;
    if (line[at] == '"' || line[at] == '\'') quote = quote == 0 ? line[at] : quote == line[at] ? '\0' : quote;
  }
  return std::string_view::npos;
}

}  // namespace

std::vector<Directive> find_directives(std::string_view source, const std::string& file) {
  std::vector<Directive> directives;
  for (const Token& comment : comments_of(source)) {
    for_each_line(source.substr(comment.offset, comment.text.size()), comment.line,
                  [&](std::string_view line, int number) {
                    if (const auto directive = directive_in(after_marks(line), source, {file, number}))
                      directives.push_back(*directive);
                  });
  }
  return directives;
}

std::vector<Directive> find_python_directives(std::string_view source, const std::string& file) {
  std::vector<Directive> directives;
  for_each_line(source, 1, [&](std::string_view line, int number) {
    const std::size_t comment = python_comment_in(line);
    const bool is_bare = comment == std::string_view::npos;
    const auto directive = directive_in(is_bare ? line : after_marks(line.substr(comment)), source, {file, number});
    // A line without a mark is in a docstring, unless it annotates a variable.
    if (directive && (!is_bare || reads_like_directive(directive->text))) directives.push_back(*directive);
  });
  return directives;
}

std::string without_directives(std::string source, std::string_view verb) {
  std::vector<Directive> directives = find_directives(source, "");
  std::ranges::reverse(directives);
  for (const Directive& directive : directives) {
    if (directive.text.starts_with(verb)) source.insert(directive.offset, "(unused) ");
  }
  return source;
}

}  // namespace hone
