// A result behind `floor`, a comparison or a cast to an integer may take any value that a rounding of the inputs could
// give. Runs of the reference on perturbed inputs find those values.
#pragma once

#include "judge/reference.hpp"

namespace hone {

/// Widens the case's allowed errors by the steps that one more pair of opposite perturbations crosses. Its terms must
/// have been derived. `idle_rounds` have lately explained little.
void add_step_round(Reference& reference, Case& set, int idle_rounds);

}  // namespace hone
