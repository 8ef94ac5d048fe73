// The range of keys that an attention's masks leave to each query.
#pragma once

#include "generator/attention.hpp"

namespace hone {

/// Sets its `begin` and `end`, and takes the masks that those replace out of its score.
void take_key_bounds(Attention& attention);

}  // namespace hone
