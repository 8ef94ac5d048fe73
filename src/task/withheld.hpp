// What a kernel that is scored as someone's own work must not take from the task.
#pragma once

#include "task/task.hpp"

namespace hone {

/// The files of the task's own kernels and baselines, and `with_headers` those that they include.
Strings withheld_files(const Task& task, bool with_headers);

/// The kernel itself; or, if it is or includes one of the `withheld` files, one that has that as its problem. The
/// evaluator must hide them too, for the includes that only a compiler can follow.
KernelRef refuse_withheld(const KernelRef& kernel, const Strings& withheld);

}  // namespace hone
