// Kernels that are scored as someone's own work, and so must not take the task's.
#pragma once

#include "task/task.hpp"

namespace hone {

/// The files of the task's own kernels and baselines, and `with_headers` those that they include.
Strings withheld_files(const Task& task, bool with_headers);

/// If the kernel is or includes one of the `withheld` files, the result has that as its problem. The evaluator must
/// hide them too, for the includes that only a compiler can follow.
KernelRef as_solution(const Task& task, const KernelRef& kernel, const Strings& withheld);

/// The kernels `TASK.*` and `TASK/*` in the folder, in any language. One that cannot be read has that as its problem.
std::vector<KernelRef> solutions_for(const Task& task, const fs::path& folder, const Strings& withheld);

}  // namespace hone
