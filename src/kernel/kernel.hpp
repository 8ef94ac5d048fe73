#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "interface/interface.hpp"
#include "kernel/flags.hpp"
#include "kernel/for_loop.hpp"
#include "kernel/tensor_map.hpp"

namespace hone {

enum class Language { cuda, cpp, c, opencl, python };

/// What a worker must have started before it can load a kernel.
enum class Runtime { native, python, pytorch };

/// The language that a file's ending stands for.
std::optional<Language> language_of(const fs::path& file);

/// ".cu", ".cpp" and so on.
std::string usual_ending(Language language);

/// Whether a file that is found in a folder is taken for a kernel. A `.cuh` file must say what to run.
bool is_kernel_file(const fs::path& file);

std::vector<Directive> directives_in(const std::string& source, const std::string& file, Language language);

/// A macro to tune. Its values are integers, real numbers or words, kept as the compiler will see them.
struct Tunable {
  std::string name;
  Strings values;
  Location where;
};

/// A macro whose value follows from the shape.
struct Definition {
  std::string name;
  Expression value;
};

/// One of a call's arguments; or, if it has members, the braces around those of a struct.
struct Braces {
  std::vector<Braces> members;
};

/// One thing that hone does to run a kernel.
struct Step {
  enum class Kind { launch, entry, setup, zero, constant };

  Kind kind = Kind::entry;
  /// The function or `__constant__` variable, as written. `zero` has none.
  std::string symbol;
  /// With the members of each struct in its place.
  std::vector<Expression> arguments;
  std::vector<Expression> grid;
  std::vector<Expression> block;
  Expression shared_bytes;
  Location where;
  /// One for each parameter. It may be empty if none is a struct.
  std::vector<Braces> parameters;
};

/// The word that opens its line.
std::string to_string(Step::Kind kind);

/// The `x` of `x + n` or `x + n - 1`, and "" for any other kind of expression.
std::string base_of_sum(const Expression& expression);

/// `sm_90a` or `sm_80+`.
struct Architecture {
  int version = 0;
  /// The letter of a target whose features no other architecture has, or "".
  std::string suffix;
  bool or_later = false;
};

/// A source file and what its `hone:` lines say.
struct Kernel {
  /// As the user named it.
  std::string name;
  Language language = Language::cpp;
  /// As written, and with its own headers pasted in.
  std::string text;
  std::string source;
  /// Where it lies, then those headers, or the modules' files.
  std::vector<fs::path> files;
  /// For Python, the text of each file beside it that it imports, by the module's name.
  std::map<std::string, std::string> modules;
  /// The `hone:` lines that `source` lacks: those that the task gives for it, and an entry that its headers obscure.
  Strings outside_lines;

  std::vector<Tunable> tunables;
  std::vector<Expression> requirements;
  std::vector<Definition> definitions;
  std::vector<Argument> scratch;
  std::vector<TensorMap> maps;
  std::vector<Step> steps;
  ForLoops loops;
  std::optional<Architecture> architecture;
  Flags flags;

  /// A number for each word among the tuned values, so that `require TYPE == half` can compare them.
  Scope words;
  /// Names that the source declares as template parameters, which a macro of the same name would break.
  Strings template_names;
  /// Covers all that could change what the kernel does.
  std::string hash;
  /// What is wrong with the file or its `hone:` lines, or "". It becomes the kernel's `build_error`.
  std::string problem;

  /// False for the launch form.
  bool runs_host_code() const;

  /// Whether its host code is given the caller's stream.
  bool takes_stream() const;

  /// The source, and behind it the text of each of the `modules`.
  std::string with_modules() const;

  /// On a GPU, Python's tensors are always PyTorch's.
  Runtime runtime(bool on_gpu) const;
};

using KernelRef = std::shared_ptr<const Kernel>;

/// `path` says where the source lies, for its language, its includes and its flags. Never throws for the source's
/// faults: see `Kernel::problem`.
KernelRef parse_kernel(const TaskInterface& task, const std::string& name, const fs::path& path,
                       const std::string& source);

/// One that has nothing but its `problem`.
KernelRef faulty_kernel(const std::string& name, Language language, const BadInput& problem);

/// Throws `BadInput` if there is no such file or its ending is not a kernel's.
KernelRef load_kernel(const TaskInterface& task, const std::string& name, const fs::path& path);

}  // namespace hone
