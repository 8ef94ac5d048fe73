#pragma once

#include <string>
#include <vector>

#include "backend/sweeps.hpp"
#include "trial/evaluation.hpp"

namespace hone {

/// A flat index as one for each dimension.
std::vector<std::int64_t> unflatten(std::uint64_t index, const std::vector<std::int64_t>& extents);

/// Says which element is wrong and how, how many are, where they lie and what the errors look like.
std::string explain_mismatch(const Mismatch& first, const Tally& tally, const std::vector<std::int64_t>& extents,
                             Type type);

}  // namespace hone
