// A task around a kernel that already exists. Its reference is the file's own CPU function, or else a copy of the kernel.
#include <algorithm>

#include "init/draft.hpp"
#include "init/signature.hpp"
#include "init/subject.hpp"
#include "init/thread_map.hpp"
#include "kernel/directive.hpp"
#include "source/hone_lines.hpp"
#include "source/lexer.hpp"

namespace hone {
namespace {

/// The `hone:` lines for the file.
struct Lines {
  Strings used;
  /// Written as comments, for the user to switch on.
  Strings offered;
};

std::string toml_string(const std::string& text) {
  const std::string escaped = replace_all(replace_all(printable(text), "\\", "\\\\"), "\"", "\\\"");
  return '"' + replace_all(escaped, "\n", "\\n") + '"';
}

bool is_real_number(const std::string& text) {
  try {
    return std::holds_alternative<double>(Expression::parse(text, {}).natural({})) && is_macro_value(text);
  } catch (const BadInput&) {
    return false;
  }
}

/// Whole numbers are tuned around their values. Real ones are mostly constants of the formula, and are only offered.
Lines tune_lines(const std::vector<const Item*>& functions, const Params& macros, const SketchedSignature& signature) {
  Lines lines;
  const auto is_unknown = [](const SketchedArgument& argument) { return contains(argument.extents, kUnknown); };
  // While a shape is unknown, any of them may be a size.
  Strings& wholes = std::ranges::any_of(signature.arguments, is_unknown) ? lines.offered : lines.used;
  for (const Param& macro : macros) {
    const bool is_used = std::ranges::any_of(functions, [&](const Item* item) { return item->mentions(macro.name); });
    if (!is_used || contains(signature.size_macros, macro.name) || contains(signature.operands, macro.name)) continue;
    const std::int64_t value = whole_value(macro).value_or(0);
    const std::string start = fmt::format("tune {} = ", macro.name);
    if (value > 0 && value <= 1 << 20) {
      wholes.push_back(start + fmt::format("{}, {}, {}", value, value > 1 ? value / 2 : 2, value > 1 ? value * 2 : 4));
    } else if (is_real_number(macro.value)) {
      lines.offered.push_back(start + macro.value);
    }
  }
  for (const std::string& macro : signature.block_sizes)
    lines.used.push_back(
        fmt::format("tune {} = {}", macro, macro.find("SQRT") != std::string::npos ? "16, 8, 32" : "256, 128, 512"));
  return lines;
}

/// The function's name with its namespaces and template arguments. Those that are numbers get `tune` lines.
std::string instantiate(const Item& function, Lines& lines) {
  Strings arguments;
  for (const Declared& parameter : function.template_parameters) {
    const std::string& given = parameter.default_value;
    if (contains(parameter.type, "typename") || contains(parameter.type, "class")) {
      arguments.push_back(given.empty() ? "float" : given);
      continue;
    }
    arguments.push_back(parameter.name);
    const std::string start = fmt::format("tune {} = ", parameter.name);
    if (std::ranges::none_of(lines.used, [&](const std::string& line) { return line.starts_with(start); }))
      lines.used.push_back(start + (given.empty() ? kUnknown : given));
  }
  return function.scope + function.name + (arguments.empty() ? "" : "<" + join(arguments) + ">");
}

/// What stands between `<<<` and `>>>`. A block whose size is free gets a `tune` line.
std::string configure(const Item& function, const ThreadMap& threads, const SourceFile& outline, Lines& lines) {
  const std::vector<Spread> spreads = threads.spreads();
  Strings grid;
  Strings block;
  const auto spelled = [&](const std::string& size) {
    const bool tuned = std::ranges::any_of(lines.used, [&](const std::string& line) { return words(line)[1] == size; });
    const Param* macro = find_named(outline.macros, size);
    return macro != nullptr && !tuned ? macro->value : size;
  };
  for (const Spread& spread : spreads) {
    block.push_back(spelled(spread.block));
    if (spread.block.empty()) {
      block.back() = fmt::format("HONE_BLOCK_{}", "XYZ"[grid.size()]);
      const char* sizes = spreads.size() == 1 ? "256, 128, 512" : spreads.size() == 2 ? "16, 8, 32" : "8, 4";
      lines.used.push_back(fmt::format("tune {} = {}", block.back(), sizes));
    }
    Strings count = words(spread.count);
    std::ranges::transform(count, count.begin(), spelled);
    grid.push_back(fmt::format("cdiv({}, {})", join(count, " "), block.back()));
  }
  const auto dimensions = [](const Strings& sizes) {
    return sizes.empty() ? kUnknown : sizes.size() == 1 ? sizes[0] : "dim3(" + join(sizes) + ")";
  };
  const bool sizes_shared_memory = contains(function.body, "extern") && contains(function.body, "__shared__");
  return fmt::format("{}, {}{}", dimensions(grid), dimensions(block), sizes_shared_memory ? ", ?" : "");
}

/// `macros` are those of the file itself.
Lines lines_for(const Item& function, const SourceFile& outline, const Params& macros, const ThreadMap& threads,
                const SketchedSignature& signature) {
  Lines lines = tune_lines(reached_from(function, outline), macros, signature);
  const std::string symbol = instantiate(function, lines);
  std::string call = "entry " + symbol;
  if (function.is_kernel() && !signature.rows_of_blocks.empty() && threads.suits_any_block()) {
    lines.used.emplace_back("tune HONE_BLOCK_X = 256, 128, 512");
    call = fmt::format("launch {}<<<{}, HONE_BLOCK_X>>>", symbol, signature.rows_of_blocks);
  } else if (function.is_kernel()) {
    call = fmt::format("launch {}<<<{}>>>", symbol, configure(function, threads, outline, lines));
  }
  lines.used.push_back(fmt::format("{}({})", call, join(signature.operands)));
  return lines;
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
                      const SketchedSignature& signature, const Lines& lines, std::int64_t target) {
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
void explain(Draft& draft, const SketchedSignature& signature, const Lines& lines) {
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

/// The folder that holds a file and all its headers.
fs::path common_folder(const fs::path& file, const std::vector<fs::path>& headers) {
  fs::path folder = file.parent_path();
  for (const fs::path& header : headers) {
    while (*header.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

/// The flags that the copies below `root` need, or "".
std::string flags_line(const PreprocessorFlags& given, const Preprocessed& text, const fs::path& root,
                       bool has_host_code) {
  Strings flags;
  for (const fs::path& folder : given.include_folders) {
    if (std::ranges::none_of(text.headers, [&](const fs::path& header) { return is_within(header, folder); })) continue;
    const std::string name = fs::absolute(folder).lexically_normal().lexically_relative(root);
    add_once(flags, name.find(' ') != std::string::npos ? "-I\"" + name + '"' : "-I" + name);
  }
  for (const std::string& macro : given.macros) flags.push_back("-D" + macro);
  // It is nvcc's own default, and later standards have names such as `lerp` that a file may define.
  if (has_host_code) flags.push_back("-std=" + (given.standard.empty() ? "c++17" : given.standard));
  for (const std::string library : {"cublas", "cublasLt", "cusparse", "cufft", "curand"}) {
    if (has_host_code && text.whole.find(library) != std::string::npos) flags.push_back("-l" + library);
  }
  return flags.empty() ? "" : "flags " + join(flags, " ");
}

/// The copies lie as the originals do. A file that lies deeper than the task's folder is included from there.
void add_copies(Draft& draft, const fs::path& file, std::vector<fs::path> headers, bool is_launched) {
  const fs::path root = common_folder(file, headers);
  Strings cut;
  append(headers, {file});
  for (const fs::path& original : headers) {
    const fs::path name = original.lexically_relative(root);
    const std::string source = read_text(original);
    if (const std::string kept = is_launched ? device_part(source) : source; kept == source) {
      draft.copies[name] = original;
    } else {
      draft.texts[name] = kept;
      cut.push_back(name);
    }
  }
  if (!cut.empty())
    draft.notes.push_back(
        fmt::format("the task's copy of {} has only the device code, so work on a copy of that", join(cut)));
  const fs::path own = file.lexically_relative(root);
  if (own.has_parent_path()) draft.texts[file.filename()] = fmt::format("#include \"{}\"\n", own.string());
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
  Lines lines = named.empty()
                    ? lines_for(subject, outline, own.macros, ThreadMap(subject, sizes_in(subject, outline)), signature)
                    : Lines();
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
