// Puts what a running program did in the place of a draft's guesses.
#pragma once

#include "init/draft.hpp"
#include "init/kernel_lines.hpp"
#include "init/task_text.hpp"

namespace hone {

/// Sets the signature's shapes, roles, scalars and inputs, and the lines' launch. The inputs' files go into the draft.
SketchedSizes follow_launches(const std::vector<RecordedLaunch>& launches, const Item& kernel, const Location& where,
                              SketchedSignature& signature, KernelLines& lines, Draft& draft);

}  // namespace hone
