// A task around a kernel that already exists. Its reference is the file's own CPU function, or else a copy of the kernel.
#include <algorithm>

#include "init/copies.hpp"
#include "init/draft.hpp"
#include "init/from_launches.hpp"
#include "init/observations.hpp"
#include "init/structs.hpp"
#include "init/subject.hpp"
#include "source/hone_lines.hpp"
#include "source/lexer.hpp"

namespace hone {
namespace {

/// How many sizes multiply in the count of a tensor's elements.
std::size_t degree_of(const SketchedArgument& tensor) {
  std::size_t degree = 0;
  for (const std::string& extent : tensor.extents) {
    degree += std::ranges::count_if(
        split(extent, '*'), [](const std::string& factor) { return std::ranges::any_of(factor, is_name_start); });
  }
  return degree;
}

/// A size for every axis at which tensors have millions of elements, and nested loops still end soon.
std::int64_t target_size(const SketchedSignature& signature, const ThreadMap& threads, bool on_cpu) {
  Strings axes;
  for (const SketchedArgument& argument : signature.arguments) {
    if (argument.is_axis()) axes.push_back(argument.name);
  }
  std::size_t degree = 1;
  for (const SketchedArgument& tensor : signature.arguments) {
    degree = std::max(degree, contains(tensor.extents, kUnknown) ? axes.size() : degree_of(tensor));
    // No loop runs over a leading dimension.
    for (const std::string& extent : tensor.extents) {
      if (contains(words(extent), "in")) std::erase(axes, words(extent).back());
    }
  }
  degree = std::max(degree, std::min<std::size_t>(axes.size(), 2));
  const std::size_t loops = std::max({threads.bounded_indices(), axes.size(), std::size_t{1}});
  const std::size_t bits = std::min((on_cpu ? 22 : 24) / degree, (on_cpu ? 24 : 30) / loops);
  return std::int64_t{1} << std::max<std::size_t>(bits, 3);
}

SketchedSizes guessed_sizes(const SketchedSignature& signature, std::int64_t target) {
  SketchedSizes sizes{.shapes = {{}}};
  for (const SketchedArgument& argument : signature.arguments) {
    if (!argument.is_axis()) continue;
    sizes.axes.push_back({argument.name, fmt::format("{{ min = 1, max = {} }}", 2 * target)});
    sizes.shapes[0].push_back({argument.name, std::to_string(target)});
  }
  return sizes;
}

/// Lists what the user must fill in, and the guesses that they should look over.
void explain(Draft& draft, const SketchedSignature& signature, const KernelLines& lines) {
  Strings settings;
  for (const SketchedArgument& argument : signature.arguments) {
    if (argument.type == kUnknown) draft.unknowns.push_back("the type of " + argument.name);
    if (contains(argument.extents, kUnknown)) draft.unknowns.push_back("the shape of " + argument.name);
    if (argument.value == kUnknown) draft.unknowns.push_back("the value of " + argument.name);
    if (argument.value != kUnknown && !argument.value.empty()) settings.push_back(argument.name);
    if (argument.role != Role::scalar && argument.role != Role::out && argument.rule.empty() &&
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

/// The other sources count as headers of the file.
Preprocessed preprocess_all(const ExistingKernel& existing, Language language) {
  Preprocessed text = preprocess(existing.file, language, existing.flags);
  for (const fs::path& other : existing.sources) {
    const Preprocessed more = preprocess(other, language, existing.flags);
    text.whole += more.whole;
    for (const fs::path& header : more.headers) add_once(text.headers, header);
    add_once(text.headers, fs::absolute(other).lexically_normal());
  }
  return text;
}

void require_output(const SketchedSignature& signature, const Item& subject, const Location& where) {
  const auto is_output = [](const SketchedArgument& one) { return one.role == Role::out || one.role == Role::inout; };
  if (std::ranges::none_of(signature.arguments, is_output))
    throw BadInput(where, "{} writes through no pointer; have it store its result in one", subject.name);
}

/// Those that the task's copy needs to be built.
void add_build_lines(KernelLines& lines, const ExistingKernel& existing, const Preprocessed& text, bool has_host_code) {
  const fs::path file = fs::absolute(existing.file).lexically_normal();
  const fs::path root = common_folder(file, text.headers);
  // The lines of an included file do not count.
  if (lines.used.empty() && root != file.parent_path()) {
    for (const Directive& directive : find_directives(read_text(file), "")) lines.used.push_back(directive.text);
  }
  for (const fs::path& other : existing.sources)
    lines.used.push_back("source " + fs::absolute(other).lexically_normal().lexically_relative(root).string());
  if (const std::string flags = flags_line(existing.flags, text, root, has_host_code); !flags.empty())
    lines.used.push_back(flags);
}

}  // namespace

Draft draft_from_source(const ExistingKernel& existing) {
  const fs::path file = fs::absolute(existing.file).lexically_normal();
  const Language language = language_of(file).value();
  const Preprocessed text = preprocess_all(existing, language);
  const SourceFile outline = read_source_file(text.whole);
  const SourceFile own = read_source_file(text.own);

  const bool is_recorded = !existing.launches.empty();
  const std::string named = is_recorded ? "" : named_by_directives(read_text(file), outline);
  const Item& chosen = subject_in(outline, own, language, existing.function.empty() ? named : existing.function,
                                  {existing.file.string()});
  const Flattened flat = flatten_structs(is_recorded     ? as_launched(chosen, existing.launches[0].symbol)
                                         : named.empty() ? launcher_or(chosen, outline)
                                                         : chosen,
                                         outline);
  const Item& subject = flat.function;
  const auto in_file = std::ranges::find(own.items, subject.head, &Item::head);
  const Location where{existing.file.string(), in_file != own.items.end() ? in_file->first_line : 0};
  const std::optional<OwnReference> reference = find_reference(outline, subject, existing.reference, where);
  SketchedSignature signature = sketch_signature(subject, outline, reference ? &*reference : nullptr, where);
  signature.call = flat.call_with(signature.operands);
  require_output(signature, subject, where);

  Draft draft{.name = is_recorded ? subject.name : file.stem().string(), .kernel = file.filename()};
  const bool is_cuda = language == Language::cuda;
  add_copies(draft, file, text.headers, is_cuda && subject.is_kernel());
  KernelLines lines =
      named.empty() ? lines_for(subject, outline, own.macros, ThreadMap(subject, sizes_in(subject, outline)), signature)
                    : KernelLines();
  add_build_lines(lines, existing, text, is_cuda && !subject.is_kernel());
  const ThreadMap threads(reference ? *reference->function : subject, sizes_in(subject, outline));
  const SketchedSizes sizes = is_recorded
                                  ? follow_launches(existing.launches, subject, where, signature, lines, draft)
                                  : guessed_sizes(signature, target_size(signature, threads, !is_cuda || reference));
  const std::string reference_file = !reference                        ? draft.kernel
                                     : draft.kernel == "reference.cpp" ? "portable.cpp"
                                                                       : "reference.cpp";
  if (reference) {
    draft.texts[reference_file] = reference_text(*reference, outline, text.whole);
    draft.notes.push_back(fmt::format("{} is the reference, in f64", reference->function->name));
  }
  const fs::path folder = fs::absolute(existing.folder.empty() ? fs::path(draft.name) : existing.folder);
  const Params keys = {{"description", fmt::format("What {} in {} computes.", subject.name, draft.kernel)},
                       {"reference", reference_file},
                       {"copied_from", fs::relative(common_folder(file, text.headers), folder)}};
  draft.texts["task.toml"] = task_text(keys, signature, sizes, draft.kernel, lines);
  if (!is_recorded) explain(draft, signature, lines);
  if (is_cuda && !draft.unknowns.empty())
    draft.notes.emplace_back("if you have a program that launches it, `hone capture` finds what is unknown here");
  draft.notes.emplace_back(
      "the limit counts only bytes; if arithmetic binds it, add a line such as `flops = \"2 * m * n * k\"`");
  return draft;
}

}  // namespace hone
