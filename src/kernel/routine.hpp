#pragma once

#include <string>
#include <vector>

#include "kernel/kernel.hpp"

namespace hone {

/// One function of a routine, called for every combination of its indices: once if it has none.
struct Stage {
  std::string function;
  Strings parameters;
  std::vector<Index> indices;
  Location where;
  /// The parameters that are not `const`.
  Strings written;
};

/// Plain C++ whose parameters are bound by name and whose floating-point tensors are `real`: a portable reference,
/// a `generate` file or a `check` file.
struct Routine {
  /// The file as a kernel without steps: its source, flags, loops and scratch. Floating-point scratch has the type f64.
  Kernel file;
  std::vector<Stage> stages;

  bool mentions(const std::string& parameter) const;
  bool may_write(const std::string& tensor) const;

  /// Whether any of it is an `each` function, and whether all of it is.
  bool is_partly_parallel() const;
  bool is_parallel() const;
};

/// Whether a source has `each` or `once` lines.
bool is_portable(const std::string& source);

Routine load_portable_reference(const TaskInterface& task, const fs::path& path);
Routine parse_portable_reference(const TaskInterface& task, const fs::path& path, const std::string& source);
Routine load_generate(const TaskInterface& task, const fs::path& path);
Routine load_check(const TaskInterface& task, const fs::path& path);

}  // namespace hone
