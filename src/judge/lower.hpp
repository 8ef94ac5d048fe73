#pragma once

#include "task/task.hpp"

namespace hone {

/// The names of the buffers that a lowered routine may need beyond the task's tensors.
inline constexpr const char* kSeedBuffer = "hone_seed";
inline constexpr const char* kReasonBuffer = "hone_reason";
inline constexpr int kLongestReason = 1024;

/// A size that every call of a lowered routine must be given: it runs that many problems at once, which lie one after
/// another in each buffer.
inline constexpr const char* kCopiesAxis = "hone_copies";

/// A routine as an ordinary kernel in `language`, with `real` standing for the given type: a step for each stage,
/// which calls the stage's function for every item. If `gives_reason`, what the functions return is kept.
KernelRef lower(const Task& task, const Routine& routine, Language language, Type real, bool gives_reason);

}  // namespace hone
