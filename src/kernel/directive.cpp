#include "kernel/directive.hpp"

#include <algorithm>

namespace hone {
namespace {

/// `16..128 step 16`.
Strings read_range(std::string_view text, const Location& where) {
  Scanner in(text, where);
  const std::int64_t first = Expression::parse(in).integer({});
  in.expect("..");
  const std::int64_t last = Expression::parse(in).integer({});
  const std::int64_t step = in.accept_word("step") ? Expression::parse(in).integer({}) : 1;
  in.expect_end();
  if (step < 1 || last < first) throw BadInput(where, "'{}' is empty; write LOW..HIGH and a positive step", trim(text));
  const std::uint64_t steps = (static_cast<std::uint64_t>(last) - static_cast<std::uint64_t>(first)) / step;
  if (steps >= kMostTunedValues)
    throw BadInput(where, "'{}' has over {} values; use a step", trim(text), kMostTunedValues);
  Strings values = {std::to_string(first)};
  for (std::int64_t value = first; values.size() <= steps;) values.push_back(std::to_string(value += step));
  return values;
}

Tunable read_tunable(Scanner& in) {
  Tunable tunable{.name = in.name("a macro's name"), .where = in.where()};
  in.expect("=");
  std::map<std::string, bool> seen;
  for (const std::string& item : split(in.take(std::string::npos), ',')) {
    const bool is_range = item.find("..") != std::string::npos;
    for (const std::string& value : is_range ? read_range(item, in.where()) : Strings{std::string(trim(item))}) {
      if (!is_macro_value(value)) {
        throw BadInput(in.where(), "'{}' cannot be a value of {}; list numbers or words between commas",
                       printable(value), tunable.name);
      }
      if (!std::exchange(seen[value], true)) tunable.values.push_back(value);
    }
    if (seen.size() > kMostTunedValues)
      throw BadInput(in.where(), "{} has over {} values", tunable.name, kMostTunedValues);
  }
  return tunable;
}

/// Reads the name of a function or variable, with its namespaces and template arguments, up to `end`.
std::string read_symbol(Scanner& in, std::string_view end) {
  const std::string_view text = trim(in.rest().substr(0, in.rest().find(end)));
  const bool plain = std::ranges::all_of(
      text, [](char c) { return is_name_part(c) || contains(std::string_view(":<>,()+-*/%. "), c); });
  if (text.empty() || !plain || !(is_name_start(text[0]) || text[0] == ':')) in.fail_expecting("a function's name");
  return in.take(text.size());
}

/// Reads a list whose `(` is behind.
std::vector<Expression> read_list(Scanner& in) {
  std::vector<Expression> list;
  if (in.accept(")")) return list;
  do list.push_back(Expression::parse(in));
  while (in.accept(","));
  in.expect(")");
  return list;
}

std::vector<Expression> read_dimensions(Scanner& in) {
  if (!in.accept_word("dim3")) return {Expression::parse(in), Expression(1), Expression(1)};
  in.expect("(");
  std::vector<Expression> dimensions = read_list(in);
  if (dimensions.empty() || dimensions.size() > 3) throw BadInput(in.where(), "dim3 takes one to three sizes");
  dimensions.resize(3, Expression(1));
  return dimensions;
}

Braces read_operand(Scanner& in, std::vector<Expression>& arguments, int depth) {
  Braces braces;
  if (depth == Expression::kDeepestNesting || !in.accept("{")) {
    arguments.push_back(Expression::parse(in));
    return braces;
  }
  do braces.members.push_back(read_operand(in, arguments, depth + 1));
  while (in.accept(","));
  in.expect("}");
  return braces;
}

/// The list in parentheses, or else the task's `args`.
void read_arguments(Scanner& in, const TaskInterface& task, Step& step) {
  if (!in.accept("(")) {
    for (const Argument& argument : task.arguments)
      step.arguments.push_back(Expression::variable(argument.name, in.where()));
  } else if (!in.accept(")")) {
    do step.parameters.push_back(read_operand(in, step.arguments, 0));
    while (in.accept(","));
    in.expect(")");
  }
}

Step read_launch(Scanner& in, const TaskInterface& task) {
  if (in.rest().find("<<<") == std::string_view::npos) in.fail_expecting("NAME<<<grid, block>>>(arguments)");
  Step step{.kind = Step::Kind::launch, .symbol = read_symbol(in, "<<<"), .where = in.where()};
  in.expect("<<<");
  step.grid = read_dimensions(in);
  in.expect(",");
  step.block = read_dimensions(in);
  if (in.accept(",")) step.shared_bytes = Expression::parse(in);
  if (in.accept(",") && !in.accept_word("stream")) in.expect("0");
  in.expect(">>>");
  read_arguments(in, task, step);
  return step;
}

Step read_call(Scanner& in, Step::Kind kind, const TaskInterface& task) {
  Step step{.kind = kind, .symbol = read_symbol(in, "("), .where = in.where()};
  if (kind == Step::Kind::entry || !in.at_end()) read_arguments(in, task, step);
  return step;
}

Step read_constant(Scanner& in) {
  Step step{.kind = Step::Kind::constant, .symbol = read_symbol(in, "="), .where = in.where()};
  in.expect("=");
  step.arguments = {Expression::parse(in)};
  return step;
}

Architecture read_architecture(Scanner& in) {
  const std::string name = in.name("an architecture such as sm_90a or sm_80+");
  const std::size_t end = std::min(name.find_first_not_of("0123456789", 3), name.size());
  if (!name.starts_with("sm_") || end < 5 || end > 6 || !contains(Strings{"", "a", "f"}, name.substr(end))) {
    throw BadInput(in.where(), "unknown architecture '{}'; write it like sm_90a or sm_80+", name);
  }
  return {.version = std::stoi(name.substr(3)), .suffix = name.substr(end), .or_later = in.accept("+")};
}

}  // namespace

bool is_macro_value(std::string_view value) {
  const bool plain =
      std::ranges::all_of(value, [](char c) { return is_name_part(c) || contains(std::string_view(":<>+-. "), c); });
  // "64 128" is a list that lost its comma, while "unsigned int" is a type.
  return plain && !value.empty() && (is_name_start(value[0]) || value.find(' ') == std::string_view::npos);
}

void apply_directive(Kernel& kernel, const Directive& directive, const TaskInterface& task, const fs::path& folder) {
  const std::string text = with_chosen_sizes(directive.text, task.types);
  Scanner in(text, directive.where);
  const std::string verb = in.name("a word such as tune or launch");
  if (verb == "tune") {
    kernel.tunables.push_back(read_tunable(in));
  } else if (verb == "require") {
    kernel.requirements.push_back(Expression::parse(in));
  } else if (verb == "launch") {
    kernel.steps.push_back(read_launch(in, task));
  } else if (verb == "entry" || verb == "setup") {
    kernel.steps.push_back(read_call(in, verb == "entry" ? Step::Kind::entry : Step::Kind::setup, task));
  } else if (verb == "zero") {
    do kernel.steps.push_back({.kind = Step::Kind::zero, .arguments = {Expression::parse(in)}, .where = in.where()});
    while (in.accept(","));
  } else if (verb == "constant") {
    kernel.steps.push_back(read_constant(in));
  } else if (verb == "for") {
    kernel.loops.open(in, kernel.steps.size());
  } else if (verb == "end") {
    kernel.loops.close(in.where(), kernel.steps.size());
  } else if (verb == "scratch") {
    kernel.scratch.push_back(parse_scratch(in, task.types));
  } else if (verb == "map") {
    std::vector<Argument> buffers = task.tensors();
    append(buffers, kernel.scratch);
    kernel.maps.push_back(parse_tensor_map(in, buffers));
  } else if (verb == "define") {
    const std::string name = in.name("a macro's name");
    in.expect("=");
    kernel.definitions.push_back({name, Expression::parse(in)});
  } else if (verb == "arch") {
    kernel.architecture = read_architecture(in);
  } else if (verb == "flags") {
    add_flags(kernel.flags, in.take(std::string::npos), folder, in.where(), task.root);
  } else if (verb == "each" || verb == "once") {
    throw BadInput(in.where(), "`{}` belongs in a portable reference; a kernel needs `launch` or `entry`", verb);
  } else {
    throw BadInput(in.where(), "unknown hone: line '{}'{}", verb, suggestion(verb, kKernelVerbs));
  }
  in.accept(";");
  in.expect_end();
}

}  // namespace hone
