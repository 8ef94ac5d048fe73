// Kernels that are scored as someone's own work, and so must not take the task's.
#pragma once

#include "task/withheld.hpp"

namespace hone {

/// The kernel, marked as a solution; see `refuse_withheld`.
KernelRef as_solution(const Task& task, const KernelRef& given, const Strings& withheld);

/// The kernels `TASK.*` and `TASK/*` in the folder, in any language. One that cannot be read has that as its problem.
std::vector<KernelRef> solutions_for(const Task& task, const fs::path& folder, const Strings& withheld);

}  // namespace hone
