#include "source/autotune.hpp"

#include <algorithm>

#include "expression/scanner.hpp"
#include "source/lexer.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

constexpr int kMostConfigurations = 1024;
/// For a loop over values that are not listed in its head.
constexpr int kGuessedValues = 4;
constexpr const char* kChosenList = "hone_configs";

bool opens_group(const std::string& word) { return word == "(" || word == "[" || word == "{"; }

/// The tokens of Python, as far as C's lexer can tell them.
class PythonTokens {
 public:
  explicit PythonTokens(const std::string& source) : code_(replace_all(python_code(source), "//", "/ ")) {
    std::ranges::replace_if(
        code_, [](char letter) { return letter == '"' || letter == '\''; }, '$');
    tokens_ = tokenize(code_);
    words_ = texts_of(tokens_);
  }

  std::size_t size() const { return words_.size(); }
  const Token& at(std::size_t place) const { return tokens_[std::min(place, size() - 1)]; }
  Words from(std::size_t place) const { return Words(words_).subspan(std::min(place, size())); }

  /// The place of the comma or bracket that ends the expression which starts here.
  std::size_t end_of_expression(std::size_t place) const {
    for (int depth = 0; place < size(); ++place) {
      depth += opens_group(words_[place]) ? 1 : contains(Strings{")", "]", "}"}, words_[place]) ? -1 : 0;
      if (depth < 0 || (depth == 0 && words_[place] == ",")) break;
    }
    return place;
  }

  /// Of the configurations that the tokens make, and the top-level statements that define their names.
  int count_configurations(std::size_t begin, std::size_t end, Strings& followed) const {
    int calls = 0;
    int rounds = 1;
    int elsewhere = 0;
    for (std::size_t i = begin; i < end; ++i) {
      if (opens_with(from(i), {"Config", "("})) ++calls;
      if (words_[i] == "for") rounds = std::min(rounds * count_values(i), kMostConfigurations);
      if (!is_name_start(words_[i][0]) || contains(followed, words_[i])) continue;
      followed.push_back(words_[i]);
      if (const std::size_t start = definition_of(words_[i]); start < size())
        elsewhere += count_configurations(start, end_of_statement(start), followed);
    }
    return std::min(calls * rounds + elsewhere, kMostConfigurations);
  }

 private:
  bool is_top_level(std::size_t place) const {
    return (at(place).offset == 0 || code_[at(place).offset - 1] == '\n') &&
           !contains(Strings{")", "]"}, words_[place]);
  }

  std::size_t definition_of(const std::string& name) const {
    std::size_t i = 0;
    while (i < size() && !(is_top_level(i) && (opens_with(from(i), {name, "="}) || opens_with(from(i), {"def", name}))))
      ++i;
    return i;
  }

  std::size_t end_of_statement(std::size_t place) const {
    do ++place;
    while (place < size() && !is_top_level(place));
    return place;
  }

  /// `place` is that of a loop's `for`.
  int count_values(std::size_t place) const {
    place += std::ranges::find(from(place), "in") - from(place).begin() + 1;
    if (const std::size_t start = definition_of(at(place).text); start < size()) place = start + 2;
    if (!opens_group(at(place).text)) return kGuessedValues;
    int count = 1;
    while (at(place = end_of_expression(place + 1)).text == "," && place + 1 < size())
      count += end_of_expression(place + 1) > place + 1 ? 1 : 0;
    return count;
  }

  std::string code_;
  std::vector<Token> tokens_;
  Strings words_;
};

}  // namespace

std::vector<Autotuned> find_autotuned(const std::string& source) {
  if (source.find("autotune(") == std::string::npos) return {};
  const PythonTokens tokens(source);
  std::vector<Autotuned> found;
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (!opens_with(tokens.from(i), {"@", "triton", ".", "autotune", "("}) &&
        !opens_with(tokens.from(i), {"@", "autotune", "("}))
      continue;
    std::size_t begin = i + (tokens.at(i + 1).text == "triton" ? 5 : 3);
    while (tokens.at(begin + 1).text == "=" && tokens.at(begin).text != "configs")
      begin = tokens.end_of_expression(begin) + 1;
    if (tokens.at(begin + 1).text == "=") begin += 2;
    const std::size_t end = tokens.end_of_expression(begin);
    const std::size_t name = end + (std::ranges::find(tokens.from(end), "def") - tokens.from(end).begin()) + 1;
    if (name >= tokens.size() || tokens.at(begin + 2).text == kChosenList) continue;
    Strings followed;
    found.push_back({"CONFIG_" + tokens.at(name).text, tokens.at(i).line,
                     tokens.count_configurations(begin, end, followed), tokens.at(begin).offset,
                     tokens.at(end - 1).offset + tokens.at(end - 1).text.size()});
  }
  return found;
}

std::string with_chosen_configurations(std::string source, const Params& macros) {
  std::vector<Autotuned> functions = find_autotuned(source);
  std::ranges::reverse(functions);
  for (const Autotuned& function : functions) {
    const Param* macro = find_named(macros, function.macro);
    if (macro == nullptr || macro->value == kEveryConfiguration) continue;
    source.insert(function.end, fmt::format(")[{} % len({})]]", macro->name, kChosenList));
    source.insert(function.begin, fmt::format("[({} := ", kChosenList));
  }
  return source;
}

}  // namespace hone
