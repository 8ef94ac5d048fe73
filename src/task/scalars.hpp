// Other values for a task's floating-point scalars, so that a kernel cannot ignore them.
#pragma once

#include <cstdint>

#include "task/task.hpp"

namespace hone {

/// The floating-point scalars that may vary: those that the task's own code reads, that are not `const`, and that do
/// not follow from another.
Strings free_scalars(const Task& task);

/// The scalars that are the same in every call at one shape, although they are not sizes.
Strings fixed_scalars(const Task& task);

/// New values for the free scalars. They stay in the same order and keep their signs, and most get somewhat smaller,
/// which keeps a rate or a time step within its bounds. Zero becomes positive, and an epsilon large enough to matter.
Scope vary_scalars(const Task& task, const Shape& shape, std::uint64_t seed);

}  // namespace hone
