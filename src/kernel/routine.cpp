#include "kernel/routine.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "source/hone_lines.hpp"
#include "source/includes.hpp"
#include "source/items.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

bool is_serial(const Stage& stage) { return stage.indices.empty(); }

std::vector<Index> read_indices(Scanner& in) {
  std::vector<Index> indices;
  do indices.push_back(parse_index(in));
  while (in.accept(","));
  return indices;
}

Stage stage_of(const Item& function, const std::string& file, std::vector<Index> indices = {}) {
  Stage stage{function.name, names_of(function.parameters), std::move(indices), {file, function.name_line}};
  for (const Declared& parameter : function.parameters) {
    if (parameter.type.empty() || parameter.type.front() != "const") stage.written.push_back(parameter.name);
  }
  return stage;
}

/// The stage that a line at `where` announces: the next function in the file.
Stage stage_after(const Location& where, const std::vector<Item>& functions, std::vector<Index> indices) {
  const auto next = std::ranges::find_if(functions, [&](const Item& head) { return head.name_line > where.line; });
  if (next == functions.end())
    throw BadInput(where, "no function follows this line; put it above the one it describes");
  return stage_of(*next, where.file, std::move(indices));
}

Argument read_real_scratch(Scanner& in, const TaskInterface& task) {
  TypeAliases aliases = task.types;
  aliases["real"] = Type::f64;
  Argument scratch = parse_scratch(in, aliases);
  if (is_floating(scratch.type)) scratch.type = Type::f64;
  for (const Expression& extent : scratch.extents) extent.require_known(task.number_names());
  return scratch;
}

void check_parameters(const Routine& routine, const TaskInterface& task, const Strings& extra) {
  routine.file.loops.check(task.number_names(), names_of(task.tensors()));
  for (const Stage& stage : routine.stages) {
    Strings known = routine.file.loops.with_index(task.number_names(), &stage - routine.stages.data());
    for (const Index& index : stage.indices) index.extent.require_known(known);
    for (const Strings& more :
         {names_of(task.tensors()), names_of(routine.file.scratch), names_of(stage.indices), extra}) {
      append(known, more);
    }
    for (const std::string& name : stage.parameters) {
      if (contains(known, name)) continue;
      throw BadInput(stage.where, "parameter '{}' of {} is not an argument, axis or scratch{}", name, stage.function,
                     suggestion(name, known));
    }
  }
}

Routine load_python_routine(const TaskInterface& task, const fs::path& path, const std::string& function,
                            const Strings& extra) {
  Routine routine{
      .file = {.name = path.string(), .language = Language::python, .source = read_text(path), .files = {path}}};
  Kernel& file = routine.file;
  const std::optional<Item> head = find_python_function(file.source, function);
  if (!head) throw BadInput({file.name}, "it defines no function named '{}'; add one", function);
  routine.stages.push_back(stage_of(*head, file.name));
  check_parameters(routine, task, extra);
  file.text = file.source;
  file.hash = hash_of({".py", file.source});
  return routine;
}

/// Without `each` or `once` lines, the routine is the one function called `sole_function`.
Routine parse_routine(const TaskInterface& task, const fs::path& path, const std::string& source,
                      const std::string& sole_function, const Strings& extra) {
  const std::vector<Item> functions = find_functions(source);
  Routine routine{.file = {.name = path.string(), .files = {path}}};
  Kernel& file = routine.file;
  for (const Directive& directive : find_directives(source, file.name)) {
    Scanner in(directive.text, directive.where);
    const std::string verb = in.name("each, once, for, end, scratch or flags");
    if (verb == "each" || verb == "once") {
      routine.stages.push_back(
          stage_after(in.where(), functions, verb == "each" ? read_indices(in) : std::vector<Index>()));
    } else if (verb == "for") {
      file.loops.open(in, routine.stages.size());
    } else if (verb == "end") {
      file.loops.close(in.where(), routine.stages.size());
    } else if (verb == "scratch") {
      file.scratch.push_back(read_real_scratch(in, task));
    } else if (verb == "flags") {
      add_flags(file.flags, in.take(std::string::npos), fs::absolute(path).parent_path(), in.where(), task.root);
    } else {
      throw BadInput(in.where(), "`{}` has no meaning here{}", verb,
                     suggestion(verb, {"each", "once", "for", "end", "scratch", "flags"}));
    }
    in.expect_end();
  }
  if (routine.stages.empty()) {
    const Item* sole = find_named(functions, sole_function);
    if (sole == nullptr) throw BadInput({file.name}, "it defines no function named '{}'; add one", sole_function);
    routine.stages.push_back(stage_of(*sole, file.name));
  }
  check_parameters(routine, task, extra);
  file.text = source;
  file.source = inline_includes(source, path, file.name, file.files);
  file.hash = hash_of({file.source, fingerprint(file.flags)});
  return routine;
}

Routine load_routine(const TaskInterface& task, const fs::path& path, const std::string& sole_function,
                     const Strings& extra) {
  if (language_of(path) == Language::python) return load_python_routine(task, path, sole_function, extra);
  return parse_routine(task, path, read_text(path), sole_function, extra);
}

}  // namespace

bool Routine::mentions(const std::string& parameter) const {
  return std::ranges::any_of(stages, [&](const Stage& stage) { return contains(stage.parameters, parameter); });
}

bool Routine::may_write(const std::string& tensor) const {
  return std::ranges::any_of(stages, [&](const Stage& stage) { return contains(stage.written, tensor); });
}

bool Routine::is_partly_parallel() const { return !std::ranges::all_of(stages, is_serial); }

bool Routine::is_parallel() const { return std::ranges::none_of(stages, is_serial); }

bool is_portable(const std::string& source) {
  return std::ranges::any_of(find_directives(source, ""), [](const Directive& directive) {
    return directive.text.starts_with("each") || directive.text.starts_with("once");
  });
}

Routine load_portable_reference(const TaskInterface& task, const fs::path& path) {
  return load_routine(task, path, "reference", {});
}

Routine parse_portable_reference(const TaskInterface& task, const fs::path& path, const std::string& source) {
  return parse_routine(task, path, source, "reference", {});
}

Routine load_generate(const TaskInterface& task, const fs::path& path) {
  Routine routine = load_routine(task, path, "generate", {"seed"});
  for (const Argument& tensor : task.tensors()) {
    if (tensor.is_input() || !routine.mentions(tensor.name)) continue;
    throw BadInput(routine.stages[0].where, "generate fills inputs, and '{}' is an output; take it out", tensor.name);
  }
  return routine;
}

Routine load_check(const TaskInterface& task, const fs::path& path) {
  Strings extra;
  for (const Argument& tensor : task.tensors()) {
    if (tensor.is_output()) extra.push_back("expected_" + tensor.name);
    if (tensor.role == Role::inout) extra.push_back("initial_" + tensor.name);
  }
  return load_routine(task, path, "check", extra);
}

}  // namespace hone
