// A matrix times a normalised vector in one launch, as decoding wants it.
#pragma once

#include "formula/formula.hpp"

namespace hone {

/// Cuts the matrices that multiply equally long vectors into bands of one height. A team then takes a row of each band:
/// it reads the vector once for all, and matrices of different heights share a launch. Returns whether any was cut.
bool cut_into_bands(std::vector<Assignment>& assignments);

/// Where the terms of a sum along rows read a statistic of one row that is as long, each row gets a line of its own for
/// it. A factor that it gives leaves the sum, so that both take one pass. Returns whether there was such a sum. The
/// element-wise lines must have been inlined.
bool repeat_statistics(std::vector<Assignment>& assignments, const std::string& precision);

}  // namespace hone
