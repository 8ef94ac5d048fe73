#include "kernel/kernel.hpp"

#include <algorithm>
#include <array>

#include "base/hash.hpp"
#include "kernel/directive.hpp"
#include "kernel/params.hpp"
#include "source/autotune.hpp"
#include "source/hone_lines.hpp"
#include "source/includes.hpp"
#include "source/items.hpp"
#include "source/python_modules.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

constexpr std::string_view kSourceVerb = "source";

bool has_step(const Kernel& kernel, Step::Kind kind) {
  return std::ranges::find(kernel.steps, kind, &Step::kind) != kernel.steps.end();
}

/// The functions that could be the entry.
std::vector<Item> exported_functions(const Kernel& kernel, const std::string& source) {
  Strings setups;
  for (const Step& step : kernel.steps) setups.push_back(step.symbol);
  std::vector<Item> exported = find_functions(source);
  std::erase_if(exported, [&](const Item& function) {
    const auto has = [&](const char* word) { return contains(function.head, word); };
    return has("static") || has("inline") || has("__global__") || has("__device__") ||
           contains(setups, function.name) || !(function.extern_c || kernel.language == Language::c);
  });
  return exported;
}

/// The `entry` line that a file with a single exported function does not need to write.
Directive implied_entry(const Kernel& kernel, const std::string& source) {
  if (kernel.language == Language::python)
    return {"entry run", {kernel.name, find_python_function(source, "run").value_or(Item()).name_line}};
  if (kernel.language == Language::opencl)
    throw BadInput({kernel.name},
                   "hone cannot tell what to run; add `// hone: launch NAME<<<groups, group size>>>(...)`");
  const std::vector<Item> exported = exported_functions(kernel, source);
  if (exported.size() == 1) return {"entry " + exported[0].name, {kernel.name, exported[0].name_line}};
  const char* launch = kernel.language == Language::cuda ? "`// hone: launch NAME<<<grid, block>>>(...)` or " : "";
  throw BadInput({kernel.name}, "it has {}, so hone cannot tell what to run; add {}`// hone: entry NAME`",
                 exported.empty() ? "no extern \"C\" host function" : "several exported functions", launch);
}

void check_opencl_form(const Kernel& kernel) {
  for (const Step& step : kernel.steps) {
    if (step.kind != Step::Kind::launch && step.kind != Step::Kind::zero)
      throw BadInput(step.where, "an OpenCL kernel has no `entry`, `setup` or `constant`; use `launch`");
  }
}

void check_form(const Kernel& kernel) {
  if (!kernel.loops.all().empty() && kernel.runs_host_code())
    throw BadInput(kernel.loops.all()[0].extent.where(), "`for` belongs in the launch form; host code can loop itself");
  for (const Step& step : kernel.steps) {
    const bool has_struct =
        std::ranges::any_of(step.parameters, [](const Braces& one) { return !one.members.empty(); });
    if (has_struct && kernel.language != Language::cuda && kernel.language != Language::cpp)
      throw BadInput(step.where, "only C++ and CUDA take a struct in braces; add a function that takes its members");
  }
  if (!kernel.maps.empty() && (kernel.language != Language::cuda || kernel.runs_host_code()))
    throw BadInput(kernel.maps[0].where, "`map` belongs in the launch form of a CUDA kernel");
  if (kernel.language == Language::opencl) return check_opencl_form(kernel);
  for (const Step& step : kernel.steps) {
    if (step.kind != Step::Kind::launch && step.kind != Step::Kind::constant) continue;
    if (kernel.language == Language::python)
      throw BadInput(step.where, "a Python kernel launches its own device code; define `run`, or use `entry NAME`");
    if (kernel.language != Language::cuda)
      throw BadInput(step.where, "a CPU kernel has no device code; use `entry NAME`");
    if (kernel.runs_host_code()) {
      throw BadInput(step.where, "`launch` and `constant` cannot be mixed with `entry` or `setup`; use one form");
    }
  }
}

/// A pointer is passed as it is, or with a number of elements added.
void check_pointer_arithmetic(const Expression& operand, const std::string& pointer, bool is_buffer,
                              Language language) {
  int mentions = 0;
  for_each_node(operand.root(), [&](const ExpressionNode& node) { mentions += node.variable == pointer ? 1 : 0; });
  if (mentions == 0 || operand.is_variable()) return;
  if (mentions > 1 || !is_buffer || base_of_sum(operand) != pointer)
    throw BadInput(operand.where(), "'{}' calculates with a pointer; write an offset as `x + ELEMENTS`",
                   operand.text());
  if (language == Language::opencl || language == Language::python)
    throw BadInput(operand.where(), "only C, C++ and CUDA take '{}'; pass '{}' and the offset apart", operand.text(),
                   pointer);
}

void check_operands(const Step& step, const std::vector<Argument>& buffers, Strings known, Language language) {
  Strings pointers = names_of(buffers);
  append(pointers, {"stream", "nullptr"});
  append(known, pointers);
  for (const Expression& operand : step.arguments) {
    operand.require_known(known);
    for (const std::string& pointer : pointers) {
      const bool is_buffer = find_named(buffers, pointer) != nullptr;
      check_pointer_arithmetic(operand, pointer, is_buffer, language);
      if (step.kind == Step::Kind::setup && is_buffer && contains(operand.names(), pointer))
        throw BadInput(step.where, "`setup` sees sizes, never data; take '{}' out of it", pointer);
    }
    const Argument* buffer = find_named(buffers, operand.text());
    if (step.kind == Step::Kind::zero && (buffer == nullptr || buffer->role == Role::in)) {
      throw BadInput(step.where, "`zero` needs an output or a scratch buffer, and '{}' is neither", operand.text());
    }
    if (step.kind == Step::Kind::constant && buffer == nullptr) {
      throw BadInput(step.where, "`constant` needs a tensor, and '{}' is not one", operand.text());
    }
  }
}

void check_sizes(const Step& step, const Strings& known) {
  for (const Expression& size : step.grid) size.require_known(known);
  for (const Expression& size : step.block) size.require_known(known);
  step.shared_bytes.require_known(known);
}

BadInput name_taken(const std::string& name, const Location& where) {
  return {where, "the name '{}' is already taken; choose another", name};
}

/// Every name is declared once, and every expression mentions only what it may.
void check_names(const Kernel& kernel, const TaskInterface& task) {
  Strings numbers = task.number_names();
  numbers.emplace_back("SM_COUNT");
  std::vector<Argument> buffers = task.tensors();
  const auto declare = [&](const std::string& name, const Location& where) {
    if (contains(numbers, name) || find_named(buffers, name) != nullptr) throw name_taken(name, where);
  };
  for (const Tunable& tunable : kernel.tunables) {
    declare(tunable.name, tunable.where);
    numbers.push_back(tunable.name);
  }
  for (const auto& word : kernel.words) numbers.push_back(word.first);
  for (const Definition& definition : kernel.definitions) {
    definition.value.require_known(numbers);
    if (definition.name != definition.value.text()) declare(definition.name, definition.value.where());
    numbers.push_back(definition.name);
  }
  for (const Expression& requirement : kernel.requirements) requirement.require_known(numbers);
  for (const Argument& scratch : kernel.scratch) {
    declare(scratch.name, scratch.where);
    for (const Expression& extent : scratch.extents) extent.require_known(numbers);
    buffers.push_back(scratch);
  }
  Strings operands = numbers;
  for (const TensorMap& map : kernel.maps) {
    if (contains(operands, map.name) || find_named(buffers, map.name) != nullptr) throw name_taken(map.name, map.where);
    for (const Expression& extent : map.extents) extent.require_known(numbers);
    for (const Expression& side : map.tile) side.require_known(numbers);
    operands.push_back(map.name);
  }
  Strings taken = names_of(buffers);
  append(taken, operands);
  kernel.loops.check(numbers, taken);
  for (std::size_t i = 0; i < kernel.steps.size(); ++i) {
    check_sizes(kernel.steps[i], kernel.loops.with_index(numbers, i));
    check_operands(kernel.steps[i], buffers, kernel.loops.with_index(operands, i), kernel.language);
  }
}

/// The modules beside a Python file, and the configurations of its Triton functions as macros to tune.
void read_python_parts(Kernel& kernel, const fs::path& path) {
  kernel.modules = modules_beside(kernel.source, path, kernel.files);
  for (const Autotuned& function : find_autotuned(kernel.source)) {
    if (find_named(kernel.tunables, function.macro) != nullptr || function.count < 2) continue;
    kernel.tunables.push_back({function.macro, {kEveryConfiguration}, {kernel.name, function.line}});
    for (int i = 0; i < function.count; ++i) kernel.tunables.back().values.push_back(std::to_string(i));
  }
}

/// A `source` line becomes an `#include` at the end of the text, so that the kernel is still one text.
void include_source(Kernel& kernel, const Directive& directive, const fs::path& folder) {
  const std::string name = replace_all(std::string(trim(directive.text.substr(kSourceVerb.size()))), "\"", "");
  if (std::error_code ignored; kernel.language == Language::python || !fs::is_regular_file(folder / name, ignored))
    throw BadInput(directive.where, "'{}' is no source file of C, C++ or CUDA; paths count from the kernel's folder",
                   printable(name));
  const std::string line = fmt::format("\n#include \"{}\"\n", name);
  kernel.text = without_directives(kernel.text, kSourceVerb);
  if (kernel.text.find(line) == std::string::npos) kernel.text += line;
}

void read_kernel(Kernel& kernel, const TaskInterface& task, const fs::path& path, const std::string& source) {
  const fs::path folder = fs::absolute(path).parent_path();
  const auto names_source = [](const Directive& line) { return line.text.starts_with(std::string(kSourceVerb) + ' '); };
  std::vector<Directive> directives = directives_in(source, kernel.name, kernel.language);
  // A file without lines of its own may be the original of the task's copy, and then needs the same ones.
  const bool borrows = directives.empty() && task.lines_for(path).empty();
  for (const Directive& directive : task.lines_for(borrows ? task.folder / path.filename() : path)) {
    directives.push_back(directive);
    if (!names_source(directive)) kernel.outside_lines.push_back(directive.text);
  }
  for (const Directive& directive : directives)
    names_source(directive) ? include_source(kernel, directive, folder)
                            : apply_directive(kernel, directive, task, folder);
  const bool has_includes = kernel.language != Language::python;
  if (has_includes) kernel.source = inline_includes(kernel.text, path, kernel.name, kernel.files);
  if (!has_includes) read_python_parts(kernel, path);
  if (!has_step(kernel, Step::Kind::launch) && !has_step(kernel, Step::Kind::entry)) {
    const Directive entry = implied_entry(kernel, source);
    // Among its headers' functions the entry is no longer implied, so a file that is kept must name it.
    if (has_includes && exported_functions(kernel, kernel.source).size() > 1)
      kernel.outside_lines.push_back(entry.text);
    apply_directive(kernel, entry, task, folder);
  }
  kernel.words = word_values(kernel);
  check_form(kernel);
  check_names(kernel, task);
  kernel.template_names = template_parameters(kernel.source);
}

}  // namespace

std::optional<Language> language_of(const fs::path& file) {
  static const std::map<std::string, Language> kEndings = {
      {".cu", Language::cuda}, {".cuh", Language::cuda}, {".cpp", Language::cpp},   {".cc", Language::cpp},
      {".cxx", Language::cpp}, {".c", Language::c},      {".cl", Language::opencl}, {".py", Language::python}};
  const auto found = kEndings.find(ending_of(file));
  return found != kEndings.end() ? std::optional(found->second) : std::nullopt;
}

std::string usual_ending(Language language) {
  constexpr std::array kEndings = {".cu", ".cpp", ".c", ".cl", ".py"};
  return kEndings.at(static_cast<std::size_t>(language));
}

bool is_kernel_file(const fs::path& file) {
  std::error_code ignored;
  if (!language_of(file) || file.filename().string().starts_with('.') || !fs::is_regular_file(file, ignored))
    return false;
  if (ending_of(file) != ".cuh") return true;
  return std::ranges::any_of(find_directives(try_read(file).value_or(""), ""), [](const Directive& directive) {
    return directive.text.starts_with("launch") || directive.text.starts_with("entry");
  });
}

std::vector<Directive> directives_in(const std::string& source, const std::string& file, Language language) {
  return language == Language::python ? find_python_directives(source, file) : find_directives(source, file);
}

std::string to_string(Step::Kind kind) {
  constexpr std::array kNames = {"launch", "entry", "setup", "zero", "constant"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string base_of_sum(const Expression& expression) {
  const ExpressionNode* node = &expression.root();
  while (node->operation == Operation::add || node->operation == Operation::subtract) node = &node->operands.front();
  const bool is_base = !expression.is_variable() && node->operation == Operation::variable;
  return is_base && expression.text().starts_with(node->variable) ? node->variable : "";
}

bool Kernel::runs_host_code() const { return has_step(*this, Step::Kind::entry) || has_step(*this, Step::Kind::setup); }

bool Kernel::takes_stream() const {
  return std::ranges::any_of(steps, [&](const Step& step) {
    if (std::ranges::count(step.arguments, "stream", &Expression::text) > 0) return true;
    // Python's parameters are bound by name.
    const auto function = language == Language::python ? find_python_function(source, step.symbol) : std::nullopt;
    return function && find_named(function->parameters, "stream") != nullptr;
  });
}

Runtime Kernel::runtime(bool on_gpu) const {
  if (language != Language::python) return Runtime::native;
  const std::string all = with_modules();
  return on_gpu || imports(all, "torch") || imports(all, "triton") ? Runtime::pytorch : Runtime::python;
}

std::string Kernel::with_modules() const {
  std::string all = source;
  for (const auto& module : modules) all += '\n' + module.second;
  return all;
}

KernelRef parse_kernel(const TaskInterface& task, const std::string& name, const fs::path& path,
                       const std::string& source) {
  Kernel kernel{.name = name, .language = language_of(path).value(), .text = source, .source = source, .files = {path}};
  try {
    read_kernel(kernel, task, path, source);
  } catch (const BadInput& error) {
    kernel = {.name = name,
              .language = kernel.language,
              .text = source,
              .source = source,
              .files = kernel.files,
              .problem = error.what()};
  }
  Strings parts = {path.extension(), kernel.source, join(kernel.outside_lines, "\n"), fingerprint(kernel.flags)};
  for (const auto& [module, text] : kernel.modules) append(parts, {module, text});
  kernel.hash = hash_of(parts);
  return std::make_shared<Kernel>(std::move(kernel));
}

KernelRef faulty_kernel(const std::string& name, Language language, const BadInput& problem) {
  return std::make_shared<Kernel>(
      Kernel{.name = name, .language = language, .hash = hash_of({problem.what()}), .problem = problem.what()});
}

KernelRef load_kernel(const TaskInterface& task, const std::string& name, const fs::path& path) {
  if (std::error_code ignored; !fs::exists(path, ignored)) throw BadInput({name}, "no such file; check the path");
  const std::optional<Language> language = language_of(path);
  if (!language) throw BadInput({name}, "a kernel's file must end in .cu, .cuh, .cl, .cpp, .c or .py; rename it");
  try {
    return parse_kernel(task, name, path, read_text(path));
  } catch (const BadInput& error) {
    return faulty_kernel(name, *language, error);
  }
}

}  // namespace hone
