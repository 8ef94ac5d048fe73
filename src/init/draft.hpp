// `hone init`: a task's folder, made from a file that was written for something else.
#pragma once

#include <map>
#include <string>

#include "base/files.hpp"
#include "base/text.hpp"
#include "capture/recorded_run.hpp"
#include "init/preprocess.hpp"
#include "worker/protocol.hpp"

namespace hone {

/// A task that is not yet on disk. Paths count from its folder.
struct Draft {
  /// The folder's name, unless the user picks one.
  std::string name;
  /// The file of the user's kernel, or "".
  std::string kernel;
  std::map<fs::path, std::string> texts;
  /// Files to copy as they are, and where they lie now.
  std::map<fs::path, fs::path> copies;
  /// What the user should know about the choices that were made.
  Strings notes;
  /// What must take the place of each `?` in task.toml.
  Strings unknowns;
};

struct ExistingKernel {
  /// A `.cu`, `.cuh`, `.cl`, `.cpp` or `.c` file.
  fs::path file;
  /// Each picks one of its functions, and may be "".
  std::string function;
  std::string reference;
  PreprocessorFlags flags;
  /// The other source files that it needs.
  std::vector<fs::path> sources;
  /// Where the task will be, if not in a folder named after the file.
  fs::path folder;
  /// Those of `function`, if a run of the program has been recorded.
  std::vector<RecordedLaunch> launches;
};

Draft draft_from_source(const ExistingKernel& existing);

struct BenchmarkProblem {
  /// A KernelBench `.py` file, or a FlashInfer or SOL-ExecBench definition.
  fs::path file;
  /// Empty to look for them around the definition.
  fs::path workloads;
  bool fixed_shapes = false;
};

/// Runs python/hone_import, and with it the problem's own code, confined as a Python kernel's builder is.
Draft draft_from_benchmark(const BenchmarkProblem& problem, Access access);

/// Returns the files' paths. Throws `BadInput`, having written nothing, if one of them exists with other contents, or if
/// a task without unknowns does not load.
Strings write_draft(const Draft& draft, const fs::path& folder);

}  // namespace hone
