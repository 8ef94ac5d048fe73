// Kernels from a formula. docs/generator.md describes the way there.
#pragma once

#include "task/task.hpp"

namespace hone {

/// The device to write for, and the shape at which the kernels should be fast. They are right at every shape.
struct GeneratorTarget {
  /// `cuda` or `cpp`.
  Language language = Language::cpp;
  /// `sm_90`, `x86_64`.
  std::string architecture;
  int processors = 1;
  Shape shape;
  /// "cuBLAS" or "OpenBLAS", if a kernel may call it.
  std::string vendor_library;
};

struct GeneratedKernel {
  /// Such as `fused.cu`.
  std::string file;
  /// How it cuts the formula into launches, and what each does.
  std::string idea;
  std::string source;
  /// The target's, if it calls that.
  std::string vendor_library;
};

/// The rivals that are worth tuning at the target, the plainest first. With `every_schedule`, also those that suit
/// only other sizes. The plain one is left out if the task has a kernel to start from. Throws `BadInput` for a formula that is missing or wrong.
std::vector<GeneratedKernel> generate_kernels(const Task& task, const GeneratorTarget& target,
                                              bool every_schedule = false);

}  // namespace hone
