// What `runs --price` has to say.
#pragma once

#include "runs/pricing.hpp"

namespace hone {

std::string as_text(const Pricing& pricing);
std::string as_json(const Pricing& pricing);

}  // namespace hone
