#pragma once

#include "judge/exam.hpp"

namespace hone {

/// Rejects a contestant after a failed run, at the smallest shape where it can be made to fail in the same way.
void reject_with_diagnosis(Exam& exam, Contestant& contestant, Attempt attempt, const Case& inputs);

}  // namespace hone
