// The gaps of a tensor such as `x[m, n in ld]`. A kernel finds poison there, and must leave it. Before outputs are
// compared, their gaps are filled with copies of the true values, so that the rest of the judge sees whole tensors.
#pragma once

#include "judge/case.hpp"
#include "task/task.hpp"
#include "trial/verdict.hpp"

namespace hone {

/// All three do nothing for a buffer that is none of the task's tensors, or has no gaps.
void poison_gaps(Device& device, const Task& task, const Shape& shape, const Buffer& tensor, std::uint8_t poison);

/// For an output of the reference.
void fill_gaps(Device& device, const Task& task, const Shape& shape, const Buffer& output);

/// For an output of a kernel, which is rejected if it has written there.
std::optional<Rejection> check_gaps(Device& device, const Task& task, const Case& set, const Buffer& output,
                                    std::uint8_t poison);

}  // namespace hone
