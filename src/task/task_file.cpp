// Reads `task.toml`, one section to a function.
#include <algorithm>
#include <set>

#include "base/hash.hpp"
#include "formula/reference.hpp"
#include "task/document.hpp"
#include "task/outline.hpp"
#include "task/task_formula.hpp"

namespace hone {
namespace {

const std::vector<Entry> kNoEntries;

const std::vector<Entry>& table_in(const Entry& root, std::string_view key) {
  return root.find(key) != nullptr ? root.find(key)->table() : kNoEntries;
}

const std::vector<Entry>& list_in(const Entry& root, std::string_view key) {
  return root.find(key) != nullptr ? root.find(key)->list() : kNoEntries;
}

void check_name(const std::string& name, const Location& where) {
  const bool spelled = !name.empty() && is_name_start(name[0]) && std::ranges::all_of(name, is_name_part);
  if (!spelled) throw BadInput(where, "'{}' cannot be a name; use letters, digits and underscores", name);
  if (contains(Strings{"stream", "nullptr", "SM_COUNT", "true", "false", "sizeof", "real"}, name)) {
    throw BadInput(where, "the name '{}' is reserved; choose another", name);
  }
}

Expression read_expression(const Entry& entry, const Strings& known, const TypeAliases& aliases = {}) {
  const bool is_text = entry.kind == Entry::Kind::string;
  Expression expression = Expression::parse(
      is_text ? with_chosen_sizes(entry.string(), aliases) : fmt::format("{}", entry.real()), entry.where);
  expression.require_known(known);
  return expression;
}

fs::path read_path(const Entry& entry, const std::string& text, const Task& task) {
  fs::path path = locate(task.root, task.folder, text).lexically_normal();
  if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path;
  throw BadInput(entry.where, "no such file '{}'; paths count from the task's folder", printable(text));
}

void read_types(Task& task, const Entry& root, const Strings& choices) {
  std::map<std::string, Strings>& offered = task.offered_types;
  for (const Entry& alias : table_in(root, "types")) {
    check_name(alias.name, alias.where);
    if (alias.list().empty()) throw BadInput(alias.where, "'{}' lists no type; add one", alias.name);
    for (const Entry& option : alias.list()) {
      const std::string name = printable(option.string());
      const std::optional<Type> type = parse_type(name);
      if (!type) throw BadInput(option.where, "unknown type '{}'{}", name, suggestion(name, type_names()));
      task.types.emplace(alias.name, *type);
      offered[alias.name].push_back(name);
    }
  }
  for (const std::string& choice : choices) {
    const Strings sides = split(choice, '=');
    if (sides.size() != 2 || !offered.contains(sides[0])) {
      throw BadInput({"--type " + choice}, "write NAME=TYPE, with a name from [types] in {}", task.where.file);
    }
    if (!contains(offered[sides[0]], sides[1])) {
      throw BadInput({"--type " + choice}, "the task does not offer it; use one of {}", join(offered[sides[0]]));
    }
    task.types[sides[0]] = parse_type(sides[1]).value();
  }
}

Axis read_axis(const Entry& entry, const Strings& earlier) {
  check_name(entry.name, entry.where);
  Axis axis{.name = entry.name, .where = entry.where};
  if (entry.kind == Entry::Kind::string) {
    axis.derived = read_expression(entry, earlier);
  } else if (entry.kind == Entry::Kind::table) {
    entry.allow_only({"min", "max", "step"});
    axis.min = entry.require("min", "{ min = 1, max = 4096 }").integer();
    axis.max = entry.require("max", "{ min = 1, max = 4096 }").integer();
    if (const Entry* step = entry.find("step")) axis.step = step->integer();
    if (axis.min < 0 || axis.max < axis.min || axis.step < 1) {
      throw BadInput(entry.where, "axis '{}' needs 0 <= min <= max, and a step of 1 or more", axis.name);
    }
  } else {
    for (const Entry& value : entry.kind == Entry::Kind::list ? entry.list() : std::vector{entry}) {
      axis.listed.push_back(value.integer());
    }
    if (axis.listed.empty()) throw BadInput(entry.where, "axis '{}' lists no value; add one", axis.name);
    axis.min = std::ranges::min(axis.listed);
    axis.max = std::ranges::max(axis.listed);
  }
  return axis;
}

/// An export checks only requirements, so the room for each dimension with a gap becomes one.
void require_room(Task& task, const Argument& tensor) {
  for (const auto& [dimension, count] : tensor.used) {
    count.require_known(task.number_names());
    const Expression fits = Expression::binary(Operation::at_most, count, tensor.extents[dimension]);
    const auto is_axis = [&](const std::string& name) { return find_named(task.axes, name) != nullptr; };
    if (std::ranges::all_of(fits.names(), is_axis) &&
        std::ranges::count(task.requirements, fits.text(), &Expression::text) == 0)
      task.requirements.push_back(fits);
  }
}

void check_may_be(const Task& task, const Argument& output) {
  const Argument* input = find_named(task.arguments, output.may_be);
  if (input == nullptr || input->role != Role::in)
    throw BadInput(output.where, "'{}' is no `in` tensor; name one after `may be`", output.may_be);
  if (size_of(input->type) != size_of(output.type) || extent_texts(*input) != extent_texts(output))
    throw BadInput(output.where,
                   "'{}' and '{}' can be one tensor only if their shapes and the sizes of their elements are the same",
                   output.name, input->name);
  if (std::ranges::count(task.arguments, input->name, &Argument::may_be) > 1)
    throw BadInput(output.where, "two outputs `may be` '{}'; keep one", input->name);
}

void read_arguments(Task& task, const Entry& args) {
  for (const Entry& entry : args.list()) {
    const Argument argument = parse_argument(entry.string(), entry.where, task.types);
    check_name(argument.name, entry.where);
    const bool is_axis = find_named(task.axes, argument.name) != nullptr;
    const bool takes_axis = !argument.is_tensor() && argument.value.text() == argument.name;
    if (find_named(task.arguments, argument.name) != nullptr || (is_axis && !takes_axis)) {
      throw BadInput(entry.where, "the name '{}' is already taken; choose another", argument.name);
    }
    if (takes_axis && !is_axis) {
      throw BadInput(entry.where, "scalar '{}' needs `= VALUE`, or the name of an axis{}", argument.name,
                     suggestion(argument.name, names_of(task.axes)));
    }
    argument.value.require_known(task.number_names());
    task.arguments.push_back(argument);
  }
  for (const Argument& argument : task.arguments) {
    for (const Expression& extent : argument.extents) extent.require_known(task.number_names());
    require_room(task, argument);
    if (!argument.may_be.empty()) check_may_be(task, argument);
  }
  if (std::ranges::none_of(task.arguments, &Argument::is_output)) {
    throw BadInput(args.where, "'args' has no output; mark one `out` or `inout`");
  }
}

Target read_target(const Task& task, const Entry& entry) {
  Target target{.where = entry.where};
  Strings keys = names_of(task.axes);
  append(keys, {"name", "weight", "on"});
  for (const Entry& member : entry.table()) {
    if (find_named(task.axes, member.name) != nullptr) {
      target.shape.push_back({member.name, member.integer()});
    } else if (member.name == "name") {
      target.name = printable(member.string());
    } else if (member.name == "weight") {
      target.weight = member.real();
      if (!(target.weight > 0 && is_finite(target.weight))) throw BadInput(member.where, "'weight' must be above 0");
    } else if (member.name == "on") {
      target.on = member.string();
      if (target.on != "gpu" && target.on != "cpu") throw BadInput(member.where, R"('on' must be "gpu" or "cpu")");
    } else {
      throw BadInput(member.where, "unknown axis '{}'{}", member.name, suggestion(member.name, keys));
    }
  }
  target.shape = task.checked_shape(target.shape, entry.where);
  return target;
}

InputRule read_input_rule(const Task& task, const Entry& entry) {
  std::vector<Argument> inputs = task.arguments;
  std::erase_if(inputs, [](const Argument& argument) { return !argument.is_input(); });
  const Argument* input = find_named(inputs, entry.name);
  if (input == nullptr)
    throw BadInput(entry.where, "unknown input '{}'{}", entry.name, suggestion(entry.name, names_of(inputs)));
  InputRule rule = parse_input_rule(*input, entry.string(), task.folder, entry.where, task.root);
  for (const Expression& parameter : rule.parameters) parameter.require_known(task.number_names());
  return rule;
}

/// A list in `[inputs]`: a rule for each target.
void read_rules_of_targets(Task& task, const Entry& list) {
  if (list.list().size() != task.targets.size()) {
    throw BadInput(list.where, "'{}' lists {}; give one, or one for each of the {} [[shapes]]", list.name,
                   count_of(list.list().size(), "rule"), task.targets.size());
  }
  for (std::size_t i = 0; i < task.targets.size(); ++i) {
    InputRule rule = read_input_rule(task, list.list()[i]);
    rule.only_at = task.targets[i].shape;
    if (const InputRule* earlier = rule_at(task.input_rules, rule.name, task.targets[i].shape))
      throw BadInput(rule.where, "its shape repeats that of line {}; remove one", earlier->where.line);
    task.input_rules.push_back(rule);
  }
}

/// A file whose shape is no target's is more likely the wrong file than a source of values for other sizes.
void check_stored_shape(const Task& task, const InputRule& rule) {
  const Argument& input = *find_named(task.arguments, rule.name);
  const auto matches = [&](const Target& target) {
    return rule.only_at.value_or(target.shape) == target.shape &&
           extents_of(input, task.scope_at(target.shape)) == rule.stored->extents;
  };
  if (!rule.stored || task.targets.empty() || std::ranges::any_of(task.targets, matches)) return;
  Strings extents;
  for (const std::int64_t extent : rule.stored->extents) extents.push_back(std::to_string(extent));
  if (rule.only_at) {
    throw BadInput(rule.where, "the file holds [{}], which '{}' is not at {}; name another", join(extents), rule.name,
                   to_string(*rule.only_at));
  }
  throw BadInput(rule.where, "the file holds [{}], which '{}' is at none of the [[shapes]]; add that shape",
                 join(extents), rule.name);
}

void read_accuracy(Task& task, const Entry& root) {
  std::vector<Argument> floating = task.tensors();
  std::erase_if(floating, [](const Argument& tensor) { return !is_floating(tensor.type); });
  const auto is_f64 = [](const Argument& tensor) { return tensor.type == Type::f64; };
  if (!floating.empty() && std::ranges::all_of(floating, is_f64)) task.precision = "f64";
  if (const Entry* precision = root.find("precision")) {
    task.precision = printable(precision->string());
    if (!roundoff_of(task.precision)) {
      throw BadInput(precision->where, "unknown precision '{}'; use f64, f32, tf32, f16, bf16, e4m3 or e5m2",
                     task.precision);
    }
  }
  task.roundoff = roundoff_of(task.precision).value();
  if (const Entry* nan = root.find("nan")) {
    task.matches_nan = nan->string() == "match";
    if (!task.matches_nan && nan->string() != "note") throw BadInput(nan->where, R"('nan' must be "note" or "match")");
  }
  if (const Entry* deterministic = root.find("deterministic")) task.deterministic = deterministic->boolean();
  if (const Entry* widen = root.find("widen")) task.widens = widen->boolean();
  if (const Entry* tolerance = root.find("tolerance")) {
    tolerance->allow_only({"rtol", "atol"});
    FixedTolerance& fixed = task.tolerance.emplace();
    for (const Entry& bound : tolerance->table()) {
      if (!(bound.real() >= 0 && is_finite(bound.real())))
        throw BadInput(bound.where, "'{}' must be 0 or more", bound.name);
      (bound.name == "rtol" ? fixed.rtol : fixed.atol) = bound.real();
    }
  }
}

void read_kernel_lists(Task& task, const Entry& root) {
  for (const Entry& entry : list_in(root, "baselines")) {
    task.baselines.push_back(read_path(entry, entry.string(), task));
    if (!language_of(task.baselines.back())) throw BadInput(entry.where, "a baseline must end in .cu, .cl, .cpp or .c");
  }
  for (const Entry& entry : table_in(root, "kernels")) {
    entry.allow_only({"hone"});
    OutsideLines outside{.file = read_path(entry, entry.name, task)};
    for (const Entry& line : list_in(entry, "hone"))
      outside.lines.push_back({join(words(line.string()), " "), line.where});
    task.outside_lines.push_back(outside);
  }
}

void read_reference(Task& task, const fs::path& path) {
  if (is_portable(read_text(path))) {
    task.portable_reference = load_portable_reference(task, path);
    return;
  }
  task.kernel_reference = load_kernel(task, path.string(), path);
  if (task.kernel_reference->problem.empty()) return;
  if (!task.lines_for(path).empty()) throw BadInput(task.kernel_reference->problem);
  throw BadInput(task.kernel_reference->problem +
                 " (a portable reference needs `// hone: each INDEX < COUNT` or `// hone: once`)");
}

void read_helpers(Task& task, const Entry& root) {
  const auto path_of = [&](const Entry& entry) {
    return task.helper_files.emplace_back(read_path(entry, entry.string(), task));
  };
  if (const Entry* generate = root.find("generate")) task.generate = load_generate(task, path_of(*generate));
  if (const Entry* check = root.find("check")) task.check = load_check(task, path_of(*check));
  const auto is_expected = [&](const Argument& tensor) { return task.check->mentions("expected_" + tensor.name); };
  if (const Entry* formula = root.find("formula")) task.formula = read_text(task.formula_file = path_of(*formula));
  if (root.find("reference") == nullptr && !task.formula_file.empty()) {
    const Formula formula = formula_of(task);
    if (!formula.requirements.empty())
      throw BadInput(formula.requirements[0].where(),
                     "a reference must hold at all sizes; put `require` into task.toml");
    task.portable_reference = parse_portable_reference(task, task.formula_file, reference_source(formula, task));
  } else if (root.find("reference") != nullptr || !task.check || std::ranges::any_of(task.arguments, is_expected)) {
    read_reference(task, path_of(root.require("reference", R"(reference = "reference.cpp")")));
  }
}

/// Without the lines of the keys that change no verdict. A formula that is the reference counts as that.
std::string judged_text(const std::string& text, const Entry& root) {
  Strings lines = split(text, '\n');
  std::set<int, std::greater<>> numbers;
  for (const char* key : {"group", "formula", "copied_from"}) {
    if (const Entry* entry = root.find(key)) numbers.insert(entry->where.line);
  }
  for (const int number : numbers) lines.erase(lines.begin() + number - 1);
  return join(lines, "\n");
}

std::string hash_task(const Task& task, const std::string& text) {
  Strings parts = {text, task.kernel_reference ? task.kernel_reference->hash : ""};
  for (const auto* routine : {&task.portable_reference, &task.generate, &task.check}) {
    parts.push_back(*routine ? (*routine)->file.hash : "");
  }
  for (const auto& alias : task.types) parts.push_back(to_string(alias.second));
  for (const InputRule& rule : task.input_rules) {
    if (rule.stored) parts.push_back(std::to_string(derive_seed(0, rule.stored->bytes)));
  }
  return hash_of(parts);
}

Expression read_bytes(const Task& task, const Entry& entry) {
  Strings known = task.number_names();
  for (const Argument& argument : task.arguments) {
    if (argument.is_input()) known.push_back(name_of_sum(argument.name));
  }
  return read_expression(entry, known, task.types);
}

/// All that comes before the inputs' rules, and needs no other file.
Task read_signature(const Entry& root, const fs::path& file, const Strings& type_choices) {
  Task task;
  task.folder = file.has_parent_path() ? file.parent_path() : ".";
  task.where = {file.string()};
  if (const Entry* description = root.find("description")) task.description = printable(description->string());
  if (const Entry* group = root.find("group")) task.group = printable(group->string());
  if (const Entry* originals = root.find("copied_from")) task.copied_from = task.folder / originals->string();
  read_types(task, root, type_choices);
  for (const Entry& axis : table_in(root, "axes")) task.axes.push_back(read_axis(axis, names_of(task.axes)));
  read_arguments(task, root.require("args", R"(args = ["out f32 y[n]", "in f32 x[n]", "i32 n"])"));
  for (const Entry& entry : list_in(root, "require"))
    task.requirements.push_back(read_expression(entry, names_of(task.axes)));
  if (const Entry* flops = root.find("flops")) task.flops = read_expression(*flops, task.number_names());
  if (const Entry* bytes = root.find("bytes")) task.bytes = read_bytes(task, *bytes);
  return task;
}

void read_targets(Task& task, const Entry& root) {
  for (const Entry& entry : list_in(root, "shapes")) task.targets.push_back(read_target(task, entry));
  if (task.targets.empty() && std::ranges::none_of(task.axes, &Axis::is_range)) {
    task.targets.push_back({.shape = task.checked_shape({}, task.where), .where = task.where});
  }
}

}  // namespace

Task parse_task_outline(const std::string& text, const fs::path& file, const Strings& type_choices) {
  const Entry root = parse_toml(text, file.string());
  Task task = read_signature(root, file, type_choices);
  read_targets(task, root);
  read_accuracy(task, root);
  return task;
}

Formula formula_of(const Task& task) {
  if (task.formula_file.empty())
    throw BadInput(task.where,
                   R"(the task has no formula to generate kernels from; write one, and add formula = "FILE")");
  for (const Argument& tensor : task.arguments) {
    if (!tensor.used.empty())
      throw BadInput(tensor.where, "a formula's tensors have no gaps; give the task a `reference` in its place");
  }
  std::vector<Shape> shapes;
  for (const Target& target : task.targets) shapes.push_back(target.shape);
  return parse_formula(task.formula, task.formula_file, task, shapes);
}

Strings choices_of(const TypeAliases& types) {
  Strings choices;
  for (const auto& [name, type] : types) choices.push_back(name + "=" + to_string(type));
  return choices;
}

TaskRef load_task(const fs::path& file, const Strings& type_choices, const fs::path& mirror) {
  const std::string text = read_text(file);
  const Entry root = parse_toml(text, file.string());
  root.allow_only({"description", "group",     "reference",   "flops",         "bytes",     "args",
                   "axes",        "shapes",    "require",     "types",         "inputs",    "generate",
                   "check",       "precision", "nan",         "deterministic", "tolerance", "baselines",
                   "kernels",     "formula",   "copied_from", "widen"});

  Task task = read_signature(root, file, type_choices);
  task.name = fs::canonical(file).parent_path().filename();
  task.root = mirror;
  for (const Entry& entry : table_in(root, "inputs")) {
    if (entry.kind != Entry::Kind::list) task.input_rules.push_back(read_input_rule(task, entry));
  }
  read_targets(task, root);
  for (const Entry& entry : table_in(root, "inputs")) {
    if (entry.kind == Entry::Kind::list) read_rules_of_targets(task, entry);
  }
  for (const InputRule& rule : task.input_rules) check_stored_shape(task, rule);
  read_accuracy(task, root);
  read_kernel_lists(task, root);
  read_helpers(task, root);
  task.hash = hash_task(task, judged_text(text, root));
  return std::make_shared<Task>(std::move(task));
}

}  // namespace hone
