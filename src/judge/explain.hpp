#pragma once

#include <string>
#include <vector>

#include "backend/sweeps.hpp"
#include "trial/evaluation.hpp"

namespace hone {

/// A flat index as one for each dimension.
std::vector<std::int64_t> unflatten(std::uint64_t index, const std::vector<std::int64_t>& extents);

/// Says which element is wrong and how, how many are, and where they lie.
std::string explain_mismatch(const Mismatch& first, const Tally& tally, const std::vector<std::int64_t>& extents,
                             Type type);

/// Fewer errors than this say nothing about a format.
inline constexpr std::uint64_t kFewestForRounding = 128;

/// "errors the size of bf16 rounding", or "" if they are not like those of any coarse format.
std::string describe_rounding(const Tally& tally, std::uint64_t element_count);

}  // namespace hone
