#include "source/vector_code.hpp"

#include <algorithm>
#include <regex>
#include <utility>

#include "expression/scanner.hpp"
#include "source/outline.hpp"

namespace hone {
namespace {

/// x86's and GCC's, then Arm's.
bool is_intrinsic(const std::string& word) {
  static const std::regex kName(R"(_mm\d*_\w+|__m(128|256|512)\w*|_tile_\w+|_*vector_size_*|ext_vector_type|)"
                                R"(s?v\w+_[fsu](8|16|32|64)(_[xzm])?|\w+\d+x\d+_t)");
  return word.size() < 64 && is_name_start(word[0]) && std::regex_match(word, kName);
}

/// Those that have no members, and the members of the others.
void add_innermost(std::vector<const Declaration*>& found, const std::vector<Declaration>& declarations) {
  for (const Declaration& declaration : declarations) {
    if (!declaration.has("namespace") && !declaration.has("\"C\"")) found.push_back(&declaration);
    add_innermost(found, declaration.members);
  }
}

}  // namespace

VectorCode::VectorCode(const std::string& source) {
  const Outline outline = outline_of(source);
  tokens_ = outline.tokens;
  words_ = texts_of(tokens_);
  // The marker's file, and what to add to a line's number.
  Location marked;
  for (const Token& token : tokens_) {
    if (const Strings parts = split(token.text, '"'); token.text.starts_with("#line ") && parts.size() > 2)
      marked = {parts[1], std::atoi(token.text.c_str() + 6) - token.line - 1};
    places_.push_back({marked.file, token.line + marked.line});
    if (is_intrinsic(token.text)) add_once(names_, token.text);
  }
  std::vector<const Declaration*> declarations;
  add_innermost(declarations, outline.declarations);
  const auto leads_to_vectors = [&](Words words) {
    return std::ranges::any_of(words, [&](const std::string& word) { return is_vector_word(word); });
  };
  for (std::size_t known = 0; std::exchange(known, names_.size()) != names_.size();) {
    for (const MacroDefinition& macro : outline.macros) {
      if (leads_to_vectors(macro.words) || std::ranges::any_of(macro.words, is_intrinsic)) add_once(names_, macro.name);
    }
    for (const Declaration* one : declarations) {
      if (!leads_to_vectors(Words(words_).subspan(one->begin, one->end - one->begin))) continue;
      for (const std::string& name : one->names) add_once(names_, name);
    }
  }
  const Strings types = names_;
  for (std::size_t i = 0; i + 2 < words_.size(); ++i) {
    const std::string& next = words_[words_[i + 1] == "*" ? i + 2 : i + 1];
    if (contains(types, words_[i]) && is_name_start(next[0])) add_once(names_, next);
  }
}

bool VectorCode::is_vector_word(const std::string& word) const { return contains(names_, word); }

bool VectorCode::has_loop_at(const Location& where) const {
  for (std::size_t i = 0; i < words_.size(); ++i) {
    Words rest = Words(words_).subspan(i + 1);
    if (places_[i].line != where.line || places_[i].file != where.file ||
        (words_[i] != "for" && words_[i] != "while") || !opens_with(rest, {"("}))
      continue;
    rest = rest.subspan(group_length(rest));
    while (opens_with(rest, {"for", "("})) rest = rest.subspan(1 + group_length(rest.subspan(1)));
    const Words body =
        opens_with(rest, {"{"}) ? rest.first(group_length(rest)) : Words(rest.begin(), std::ranges::find(rest, ";"));
    if (std::ranges::any_of(body, [&](const std::string& word) { return is_vector_word(word); })) return true;
  }
  return false;
}

}  // namespace hone
