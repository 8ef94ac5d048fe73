#pragma once

#include "judge/context.hpp"

namespace hone {

/// Runs the active candidates with each output that `may be` an input in that input's place, and with all of them there.
void check_in_place(EvaluationContext& context, const std::vector<Shape>& shapes);

}  // namespace hone
