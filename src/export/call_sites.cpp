#include "export/call_sites.hpp"

#include <algorithm>

#include "source/lexer.hpp"

namespace hone {
namespace {

/// A stretch of a text.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct FoundCall {
  /// From the name to the end of any template arguments.
  TextRange symbol;
  std::vector<TextRange> configuration;
  std::vector<TextRange> arguments;
};

class CallFinder {
 public:
  explicit CallFinder(const std::string& text) : tokens_(tokenize(text)), words_(texts_of(tokens_)) {}

  /// The last comes first, so that an edit moves none that is still to come.
  std::vector<FoundCall> calls_of(const std::string& name, bool is_launch) const {
    std::vector<FoundCall> calls;
    for (std::size_t i = words_.size(); i-- > 1;) {
      const std::string& before = words_[i - 1];
      const bool is_declared = (is_name_start(before[0]) && before != "else" && before != "return") || before == "*";
      if (words_[i] != name || is_declared) continue;
      if (const std::optional<FoundCall> call = call_at(i); call && call->configuration.empty() != is_launch)
        calls.push_back(*call);
    }
    return calls;
  }

 private:
  std::optional<FoundCall> call_at(std::size_t place) const {
    Words rest = Words(words_).subspan(place + 1);
    if (opens_with(rest, {"<"}) && !opens_with(rest, {"<", "<"})) rest = rest.subspan(group_length(rest));
    FoundCall call{range_of({words_.data() + place, rest.data()})};
    if (opens_with(rest, {"<", "<", "<"})) {
      const auto end = std::ranges::search(rest, Strings{">", ">", ">", "("}).begin();
      if (end == rest.end()) return std::nullopt;
      call.configuration = ranges_of({rest.begin() + 3, end});
      rest = {end + 3, rest.end()};
    }
    if (!opens_with(rest, {"("}) || group_length(rest) < 3) return std::nullopt;
    call.arguments = ranges_of(rest.subspan(1, group_length(rest) - 2));
    return call;
  }

  TextRange range_of(Words words) const {
    const Token& last = tokens_[words.data() - words_.data() + words.size() - 1];
    return {tokens_[words.data() - words_.data()].offset, last.offset + last.text.size()};
  }

  std::vector<TextRange> ranges_of(Words list) const {
    std::vector<TextRange> ranges;
    for (const Words part : split_outside_brackets(list, ",")) {
      if (!part.empty()) ranges.push_back(range_of(part));
    }
    return ranges;
  }

  std::vector<Token> tokens_;
  Strings words_;
};

/// `f` for `ns::f<3>`.
std::string bare_name(const std::string& symbol) {
  return std::string(trim(split(symbol.substr(0, symbol.find('<')), ':').back()));
}

/// What a caller passes for each of the task's numbers, as an operand of any expression.
void add_passed(std::map<std::string, std::string>& names, const LaunchPlan::Operand& operand,
                const std::string& text) {
  if (operand.members.empty() && operand.value.is_variable() && !operand.offset)
    names[operand.name()] = std::ranges::all_of(text, is_name_part) ? text : '(' + text + ')';
}

}  // namespace

bool CallSiteEditor::is_tuned(const LaunchPlan::Operand& operand) const {
  return std::ranges::any_of(operand.value.names(),
                             [&](const std::string& name) { return plan_.constants.contains(name); });
}

bool CallSiteEditor::is_needed() const {
  return step_.kind == Step::Kind::launch || substitute(step_.symbol, plan_.params) != step_.symbol ||
         std::ranges::any_of(step_.operands, [&](const LaunchPlan::Operand& operand) { return is_tuned(operand); });
}

std::string CallSiteEditor::print(const ExpressionNode& node, const Names& names, int outer_precedence) const {
  if (node.operation == Operation::constant) return macro_text(node.constant);
  if (node.operation == Operation::variable) {
    if (const auto constant = plan_.constants.find(node.variable); constant != plan_.constants.end())
      return macro_text(constant->second);
    if (names.empty()) return node.variable;
    if (names.contains(node.variable)) return names.at(node.variable);
    throw BadInput({}, "its launch depends on {}, which is no argument of {}", node.variable, step_.symbol);
  }
  const auto part = [&](std::size_t place, int precedence) { return print(node.operands[place], names, precedence); };
  const int product = precedence_of(Operation::multiply);
  const int own = node.operation == Operation::cdiv ? product : precedence_of(node.operation);
  std::string text;
  if (node.operation == Operation::cdiv) {
    text = fmt::format("({0} + {1} - 1) / {1}", part(0, product - 1), part(1, product + 1));
  } else if (node.operation == Operation::min || node.operation == Operation::max) {
    text = fmt::format("{0} {2} {1} ? {0} : {1}", part(0, product), part(1, product),
                       node.operation == Operation::min ? '<' : '>');
  } else if (node.operation == Operation::choose) {
    text = fmt::format("{} ? {} : {}", part(0, 1), part(1, 1), part(2, 1));
  } else if (own > 0) {
    text = fmt::format("{} {} {}", part(0, own), to_string(node.operation), part(1, own + 1));
  } else {
    throw BadInput({}, "its launch has `{}`, which C lacks", to_string(node.operation));
  }
  return own < outer_precedence ? '(' + text + ')' : text;
}

Strings CallSiteEditor::configuration(const Names& names) const {
  Strings parts;
  for (const std::vector<Expression>* sizes : {&step_.grid, &step_.block}) {
    Strings texts;
    for (const Expression& size : *sizes) texts.push_back(print(size.root(), names));
    while (texts.size() > 1 && texts.back() == "1") texts.pop_back();
    parts.push_back(texts.size() == 1 ? texts[0] : "dim3(" + join(texts) + ')');
  }
  parts.push_back(print(step_.shared_bytes.root(), names));
  return parts;
}

std::string CallSiteEditor::model() const {
  Strings arguments;
  for (const LaunchPlan::Operand& operand : step_.operands)
    arguments.push_back(operand.members.empty() ? print(operand.value.root(), {}) : "{...}");
  return fmt::format("{}{}({})", substitute(step_.symbol, plan_.params),
                     step_.kind == Step::Kind::launch ? "<<<" + join(configuration({})) + ">>>" : "", join(arguments));
}

std::string CallSiteEditor::edit(std::string text) {
  const auto put = [&](const TextRange& range, const std::string& part) {
    text.replace(range.begin, range.end - range.begin, part);
  };
  for (const FoundCall& call : CallFinder(text).calls_of(bare_name(step_.symbol), step_.kind == Step::Kind::launch)) {
    if (call.arguments.size() != step_.operands.size() || call.configuration.size() == 1) continue;
    ++calls_found_;
    Names names = {{"", ""}};
    for (std::size_t i = 0; i < call.arguments.size(); ++i)
      add_passed(names, step_.operands[i],
                 text.substr(call.arguments[i].begin, call.arguments[i].end - call.arguments[i].begin));
    for (std::size_t i = call.arguments.size(); i-- > 0;) {
      if (is_tuned(step_.operands[i])) put(call.arguments[i], print(step_.operands[i].value.root(), names));
    }
    if (!call.configuration.empty()) {
      Strings sizes = configuration(names);
      // The stream stays the caller's.
      const std::size_t given = std::min<std::size_t>(call.configuration.size(), 3);
      if (given == 2 && sizes.back() == "0") sizes.pop_back();
      put({call.configuration[0].begin, call.configuration[given - 1].end}, join(sizes));
    }
    if (const std::string symbol = substitute(step_.symbol, plan_.params); symbol != step_.symbol)
      put(call.symbol, bare_name(symbol) + symbol.substr(symbol.find('<')));
  }
  return text;
}

}  // namespace hone
