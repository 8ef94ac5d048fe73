// A matrix times a normalised vector in one launch, as decoding wants it.
#pragma once

#include "formula/formula.hpp"

namespace hone {

/// Where the terms of a sum along rows read a statistic of one row that is as long, each row gets a line of its own for
/// it. A factor that it gives leaves the sum, so that both take one pass. Returns whether there was such a sum. The
/// element-wise lines must have been inlined.
bool repeat_statistics(std::vector<Assignment>& assignments, const std::string& precision);

}  // namespace hone
