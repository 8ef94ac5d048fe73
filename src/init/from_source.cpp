// A task around a kernel that already exists. Its reference is the file's own CPU function, or else a copy of the kernel.
#include <algorithm>

#include "init/copies.hpp"
#include "init/draft.hpp"
#include "init/kernel_lines.hpp"
#include "init/subject.hpp"
#include "source/hone_lines.hpp"
#include "source/lexer.hpp"

namespace hone {
namespace {

std::string toml_string(const std::string& text) {
  const std::string escaped = replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"");
  return '"' + replace_all(escaped, "\n", "\\n") + '"';
}

/// A size for every axis at which tensors have millions of elements, and nested loops still end soon.
std::int64_t target_size(const SketchedSignature& signature, const ThreadMap& threads, bool on_cpu) {
  const auto axes = static_cast<std::size_t>(std::ranges::count_if(signature.arguments, &SketchedArgument::is_axis));
  std::size_t rank = std::clamp<std::size_t>(axes, 1, 2);
  for (const SketchedArgument& argument : signature.arguments)
    rank = std::max(rank, contains(argument.extents, kUnknown) ? axes : argument.extents.size());
  const std::size_t loops = std::max({threads.bounded_indices(), axes, std::size_t{1}});
  const std::size_t bits = std::min((on_cpu ? 22 : 24) / rank, (on_cpu ? 24 : 30) / loops);
  return std::int64_t{1} << std::max<std::size_t>(bits, 3);
}

std::string task_text(const Item& function, const std::string& file, const std::string& reference,
                      const SketchedSignature& signature, const KernelLines& lines, std::int64_t target) {
  std::string arguments;
  std::string axes;
  std::string shape;
  std::string inputs;
  for (const SketchedArgument& argument : signature.arguments) {
    arguments += fmt::format("  {},\n", toml_string(to_string(argument)));
    if (!argument.bound.empty()) inputs += fmt::format("{} = \"index({})\"\n", argument.name, argument.bound);
    if (!argument.is_axis()) continue;
    axes += fmt::format("{} = {{ min = 1, max = {} }}\n", argument.name, 2 * target);
    shape += fmt::format("{} = {}\n", argument.name, target);
  }
  std::string text = fmt::format("description = {}\nreference = {}\n\nargs = [\n{}]\n",
                                 toml_string(fmt::format("What {} in {} computes.", function.name, file)),
                                 toml_string(reference), arguments);
  if (!inputs.empty()) text += "\n[inputs]\n" + inputs;
  if (!axes.empty()) text += fmt::format("\n[axes]\n{}\n[[shapes]]\n{}", axes, shape);
  if (lines.used.empty()) return text;
  text += fmt::format("\n[kernels.{}]\nhone = [\n", toml_string(file));
  for (const std::string& line : lines.offered) text += fmt::format("  # {},\n", toml_string(line));
  for (const std::string& line : lines.used) text += fmt::format("  {},\n", toml_string(line));
  return text + "]\n";
}

/// Lists what the user must fill in, and the guesses that they should look over.
void explain(Draft& draft, const SketchedSignature& signature, const KernelLines& lines) {
  Strings settings;
  for (const SketchedArgument& argument : signature.arguments) {
    if (argument.type == kUnknown) draft.unknowns.push_back("the type of " + argument.name);
    if (contains(argument.extents, kUnknown)) draft.unknowns.push_back("the shape of " + argument.name);
    if (argument.value == kUnknown) draft.unknowns.push_back("the value of " + argument.name);
    if (argument.value != kUnknown && !argument.value.empty()) settings.push_back(argument.name);
    if (argument.role != Role::scalar && argument.role != Role::out && argument.bound.empty() &&
        argument.type.find_first_of("iu") == 0) {
      draft.notes.push_back(
          fmt::format("{0} gets any integers; if it holds indices, add `{0} = \"index(COUNT)\"` "
                      "under [inputs]",
                      argument.name));
    }
  }
  for (const std::string& line : lines.used) {
    if (line.find(kUnknown) == std::string::npos) continue;
    draft.unknowns.push_back(line.starts_with("tune") ? "the values of " + words(line)[1] : "the sizes of the launch");
  }
  if (!settings.empty()) draft.notes.push_back("look over the value given to " + join(settings));
  if (std::ranges::any_of(signature.arguments, &SketchedArgument::is_axis))
    draft.notes.emplace_back("[axes] and [[shapes]] are guesses; set them to the sizes that matter to you");
}

/// The function that the file's own `launch` or `entry` line names, or "".
std::string named_by_directives(const std::string& source, const SourceFile& outline) {
  for (const Directive& directive : find_directives(source, "")) {
    if (!directive.text.starts_with("launch") && !directive.text.starts_with("entry")) continue;
    for (const Token& token : tokenize(directive.text)) {
      if (find_named(outline.items, token.text) != nullptr) return token.text;
    }
  }
  return "";
}

/// The file's own functions come before those of its headers.
const Item& subject_in(const SourceFile& whole, const SourceFile& own, Language language, const std::string& wanted,
                       const Location& where) {
  const bool has_kernels = std::ranges::any_of(own.items, &Item::is_kernel);
  const bool is_own = wanted.empty() ? has_kernels || std::ranges::none_of(whole.items, &Item::is_kernel)
                                     : find_named(whole.items, wanted) == nullptr;
  const Item& chosen = choose_function(is_own ? own : whole, language, wanted, where);
  const auto same = std::ranges::find(whole.items, chosen.head, &Item::head);
  return same != whole.items.end() ? *same : chosen;
}

}  // namespace

Draft draft_from_source(const ExistingKernel& existing) {
  const fs::path file = fs::absolute(existing.file).lexically_normal();
  const Language language = language_of(file).value();
  const std::string source = read_text(existing.file);
  const Preprocessed text = preprocess(existing.file, language, existing.flags);
  const SourceFile outline = read_source_file(text.whole);
  const SourceFile own = read_source_file(text.own);

  const std::string named = named_by_directives(source, outline);
  const Item& chosen = subject_in(outline, own, language, existing.function.empty() ? named : existing.function,
                                  {existing.file.string()});
  const Item& subject = named.empty() ? launcher_or(chosen, outline) : chosen;
  const auto in_file = std::ranges::find(own.items, subject.head, &Item::head);
  const Location where{existing.file.string(), in_file != own.items.end() ? in_file->first_line : 0};
  const std::optional<OwnReference> reference = find_reference(outline, subject, existing.reference, where);
  const SketchedSignature signature = sketch_signature(subject, outline, reference ? &*reference : nullptr, where);
  const auto is_output = [](const SketchedArgument& argument) {
    return argument.role == Role::out || argument.role == Role::inout;
  };
  if (std::ranges::none_of(signature.arguments, is_output))
    throw BadInput(where, "{} writes through no pointer; have it store its result in one", subject.name);

  Draft draft{.name = file.stem(), .kernel = file.filename()};
  const bool is_cuda = language == Language::cuda;
  add_copies(draft, file, text.headers, is_cuda && subject.is_kernel());
  const ThreadMap threads(reference ? *reference->function : subject, sizes_in(subject, outline));
  KernelLines lines =
      named.empty() ? lines_for(subject, outline, own.macros, ThreadMap(subject, sizes_in(subject, outline)), signature)
                    : KernelLines();
  // The lines of an included file do not count.
  if (!named.empty() && common_folder(file, text.headers) != file.parent_path()) {
    for (const Directive& directive : find_directives(source, "")) lines.used.push_back(directive.text);
  }
  const std::string flags =
      flags_line(existing.flags, text, common_folder(file, text.headers), is_cuda && !subject.is_kernel());
  if (!flags.empty()) lines.used.push_back(flags);
  const std::string name = file.filename();
  const std::string reference_file = !reference ? name : name == "reference.cpp" ? "portable.cpp" : "reference.cpp";
  if (reference) {
    draft.texts[reference_file] = reference_text(*reference, outline, text.whole);
    draft.notes.push_back(fmt::format("{} is the reference, in f64", reference->function->name));
  }
  draft.texts["task.toml"] = task_text(subject, name, reference_file, signature, lines,
                                       target_size(signature, threads, !is_cuda || reference));
  explain(draft, signature, lines);
  return draft;
}

}  // namespace hone
