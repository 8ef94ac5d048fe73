// What a few runs at a small shape tell about a task's reference.
#pragma once

#include "judge/inputs.hpp"
#include "judge/reference.hpp"

namespace hone {

/// Whether the reference computes the same function in f64 as in the task's types. Code that looks at bits does not.
/// `sample` has mild inputs.
bool survives_widening(Reference& reference, Case sample);

/// The masks that make sense in an input. They do where the reference absorbs them, as softmax and a maximum do, and
/// minus infinity does where it is passed through, one for one. Elsewhere, as in a sum, a right kernel may give NaN.
Masks masks_taken(Reference& reference, const Case& sample, const std::string& input);

}  // namespace hone
