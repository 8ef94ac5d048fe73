#include "init/c_syntax.hpp"

#include <algorithm>

namespace hone {

Strings without_casts(Words rest) {
  static const Strings kIntegers = {"int",      "long", "unsigned", "size_t",   "int64_t",
                                    "uint64_t", "std",  ":",        "uint32_t", "ptrdiff_t"};
  const auto is_integer = [](const std::string& word) { return contains(kIntegers, word); };
  Strings kept;
  while (!rest.empty()) {
    const std::size_t named = opens_with(rest, {"static_cast", "<"}) ? 1 : 0;
    const std::size_t end = std::find_if_not(rest.begin() + (named > 0 ? 2 : 1), rest.end(), is_integer) - rest.begin();
    const bool is_cast =
        (named > 0 || rest[0] == "(") && end > named + 1 && opens_with(rest.subspan(end), {named > 0 ? ">" : ")"});
    if (!is_cast) kept.push_back(rest[0]);
    rest = rest.subspan(is_cast ? end + 1 : 1);
  }
  return kept;
}

Words first_expression(Words rest) {
  std::size_t end = 0;
  while (end < rest.size() && !contains(Strings{";", ",", ")", "&", "|", "?"}, rest[end]))
    end += rest[end] == "(" || rest[end] == "[" ? group_length(rest.subspan(end)) : 1;
  return rest.first(std::min(end, rest.size()));
}

bool assigns(Words rest) { return opens_with(rest, {"="}) && !opens_with(rest, {"=", "="}); }

bool updates(Words rest) {
  static const Strings kUpdates = {"+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=", "++", "--"};
  const std::string start = join({rest.begin(), rest.begin() + std::min<std::ptrdiff_t>(std::ssize(rest), 3)}, "");
  return std::ranges::any_of(kUpdates, [&](const std::string& update) { return start.starts_with(update); });
}

std::vector<Words> after_each(Words body, const std::string& word) {
  std::vector<Words> rests;
  for (std::size_t i = 1; i < body.size(); ++i) {
    if (body[i] == word && body[i - 1] != ".") rests.push_back(body.subspan(i + 1));
  }
  return rests;
}

Words bound_of(Words body, const std::string& variable) {
  Words agreed;
  for (const Words rest : after_each(body, variable)) {
    const std::size_t symbols = opens_with(rest, {"<"}) ? 1 : opens_with(rest, {">", "="}) ? 2 : 0;
    if (symbols == 0) continue;
    // In `i + 1 < n`, or `2 * i < n`, the bound is not the variable's own.
    if (!contains(Strings{"(", ";", "&", "|", "="}, body[body.size() - rest.size() - 2])) return {};
    const Words bound = first_expression(rest.subspan(symbols));
    if (!agreed.empty() && !std::ranges::equal(agreed, bound)) return {};
    agreed = bound;
  }
  return agreed;
}

CallSite call_at(Words rest) {
  static const Strings kOpening = {"<", "<", "<"};
  static const Strings kClosing = {">", ">", ">", "("};
  CallSite call;
  std::size_t start = 0;
  if (opens_with(rest, {"<"})) {
    const Words statement = rest.first(std::ranges::find(rest, ";") - rest.begin());
    const std::size_t opening = std::ranges::search(statement, kOpening).end() - statement.begin();
    const std::size_t closing = std::ranges::search(statement, kClosing).begin() - statement.begin();
    if (opening >= closing || closing == statement.size()) return {};
    call.configuration = split_outside_brackets(statement.subspan(opening, closing - opening), ",");
    start = closing + 3;
  }
  const std::size_t length = opens_with(rest.subspan(start), {"("}) ? group_length(rest.subspan(start)) : 0;
  if (length < 2) return {};
  if (length > 2) call.arguments = split_outside_brackets(rest.subspan(start + 1, length - 2), ",");
  call.length = start + length;
  return call;
}

}  // namespace hone
