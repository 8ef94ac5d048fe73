#include "init/own_reference.hpp"

#include <algorithm>
#include <regex>
#include <set>

#include "init/subject.hpp"

namespace hone {
namespace {

bool is_named_as_reference(const std::string& name) {
  return std::ranges::any_of(Strings{"cpu", "ref", "gold", "host"},
                             [&](const std::string& word) { return lower_case(name).find(word) != std::string::npos; });
}

/// Empty if they do not fit, or if a pointer of the subject is left over.
Strings matched_parameters(const Item& reference, const Item& subject, const SourceFile& outline) {
  const auto kind_in = [&](const Item& function, const Declared& parameter) {
    const PlainType type = plain_type(parameter, function, outline);
    return std::tuple(type.pointers, type.is_real(), type.lanes, type.element.empty());
  };
  const bool has_same_names = std::ranges::all_of(
      reference.parameters, [&](const Declared& own) { return find_named(subject.parameters, own.name) != nullptr; });
  Strings arguments;
  for (const Declared& own : reference.parameters) {
    if (arguments.size() == subject.parameters.size()) return {};
    const Declared& theirs =
        has_same_names ? *find_named(subject.parameters, own.name) : subject.parameters[arguments.size()];
    // A vector or a struct cannot be widened.
    if (kind_in(reference, own) != kind_in(subject, theirs) || plain_type(own, reference, outline).lanes > 1) return {};
    // In another order, equal kinds would be confused.
    if (own.name != theirs.name && find_named(subject.parameters, own.name) != nullptr) return {};
    arguments.push_back(theirs.name);
  }
  const auto is_left_over = [&](const Declared& one) {
    return plain_type(one, subject, outline).pointers > 0 && !contains(arguments, one.name);
  };
  return std::ranges::any_of(subject.parameters, is_left_over) ? Strings() : arguments;
}

std::string widened_word(const std::string& word, const SourceFile& outline) {
  static const Strings kFunctions = words(
      "exp exp2 expm1 log log2 log10 log1p sqrt cbrt pow fabs fmax fmin fma fmod hypot erf erfc sin cos tan asin acos "
      "atan "
      "atan2 sinh cosh tanh floor ceil trunc round rint copysign");
  if (word.ends_with('f') && contains(kFunctions, word.substr(0, word.size() - 1)))
    return word.substr(0, word.size() - 1);
  const PlainType type = plain_type({.type = {word}}, {}, outline);
  const bool is_type = find_named(outline.macros, word) == nullptr && type.pointers == 0 && type.lanes == 1;
  return is_type && type.is_real() ? "real" : word;
}

std::string widened(std::string text, const SourceFile& outline) {
  std::vector<Token> tokens = tokenize(text);
  std::ranges::reverse(tokens);
  for (const Token& token : tokens) {
    text.replace(token.offset, token.text.size(),
                 token.is_preprocessor_line() ? '#' + widened(token.text.substr(1), outline)
                                              : widened_word(token.text, outline));
  }
  return text;
}

/// So that `std::max(0.0f, x)` has one type.
std::string with_real_literals(const std::string& text) {
  static const std::regex kFloat(R"((\b\d+\.\d*|\B\.\d+|\b\d+(?=[eE]))([eE][-+]?\d+)?[fF]\b)");
  return std::regex_replace(text, kFloat, "real($&)");
}

/// The name of a function, or of a variable that is given a value.
std::string name_declared_by(const Item& item) {
  const auto equals = std::ranges::find(item.head, "=");
  return !item.name.empty() || equals == item.head.begin() || equals == item.head.end() ? item.name : *(equals - 1);
}

}  // namespace

std::optional<OwnReference> find_reference(const SourceFile& outline, const Item& subject, const std::string& wanted,
                                           const Location& where) {
  std::optional<OwnReference> best;
  const auto likeness = [&](const Item& item) {
    return std::pair(std::ranges::mismatch(item.name, subject.name).in1 - item.name.begin(), -std::ssize(item.name));
  };
  Strings names;
  for (const Item& item : outline.items) {
    if (item.name.empty() || item.head == subject.head || uses_the_device(item, outline)) continue;
    names.push_back(item.name);
    if (wanted.empty() ? !is_named_as_reference(item.name) : item.name != wanted) continue;
    const Strings arguments = matched_parameters(item, subject, outline);
    if (!arguments.empty() && (!best || likeness(item) > likeness(*best->function))) best = {&item, arguments};
  }
  if (best || wanted.empty()) return best;
  if (!contains(names, wanted))
    throw BadInput(where, "it defines no CPU function '{}'{}", printable(wanted), suggestion(wanted, names));
  throw BadInput(where, "the parameters of {} are not those of {}; give them the same names, or the same order", wanted,
                 subject.name);
}

std::string reference_text(const OwnReference& reference, const SourceFile& outline, const std::string& source) {
  const Item& function = *reference.function;
  Strings needed = {function.name};
  std::set<const Item*> items;
  std::string macros;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    Strings mentioned;
    if (const Param* macro = find_named(outline.definitions, needed[i])) {
      macros += fmt::format("#define {}{}\n", macro->name, macro->value);
      mentioned = texts_of(tokenize(macro->value));
    }
    for (const Item& item : outline.items) {
      if (name_declared_by(item) != needed[i] || uses_the_device(item, outline) || !items.insert(&item).second)
        continue;
      append(mentioned, item.head);
      append(mentioned, item.body);
    }
    for (const std::string& word : mentioned) add_once(needed, word);
  }
  const Strings lines = split(source, '\n');
  std::string text = macros;
  for (const Item* item : items)
    text += '\n' + join({lines.begin() + item->first_line - 1, lines.begin() + item->last_line}, "\n") + '\n';
  Strings parameters;
  for (std::size_t i = 0; i < reference.arguments.size(); ++i) {
    const PlainType type = plain_type(function.parameters[i], function, outline);
    parameters.push_back(fmt::format("{}{} {}",
                                     type.is_real() ? "real" : c_name(parse_type(type.element).value_or(Type::u8)),
                                     type.pointers > 0 ? "*" : "", reference.arguments[i]));
  }
  return fmt::format(
      "// {0}, with `real` for its floating-point types, so that hone can run it in f64.\n#include "
      "<algorithm>\n#include <cassert>\n"
      "#include <cfloat>\n#include <cmath>\n#include <cstdlib>\n\n{1}\n// hone: once\nvoid run_{0}({2}) {{\n  "
      "{0}({3});\n}}\n",
      function.name,
      replace_all(replace_all(with_real_literals(widened(text, outline)), "__host__", ""), "__device__", ""),
      join(parameters), join(reference.arguments));
}

}  // namespace hone
