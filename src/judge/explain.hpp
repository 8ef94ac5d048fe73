#pragma once

#include <string>
#include <vector>

#include "judge/case.hpp"

namespace hone {

/// A flat index as one for each dimension.
std::vector<std::int64_t> unflatten(std::uint64_t index, const std::vector<std::int64_t>& extents);

/// Says which element is wrong and how, how many are, and where they lie. `source` names the kernel that gave the
/// expected values, which may be at fault itself; it is "" where they are the truth.
std::string explain_mismatch(const Mismatch& first, const Tally& tally, const std::vector<std::int64_t>& extents,
                             Type type, const std::string& source);

/// "at n=5 on tied inputs with eps=0.007".
std::string describe_inputs(const Case& set);

/// Fewer errors than this say nothing about a format.
inline constexpr std::uint64_t kFewestForRounding = 128;

/// "errors the size of bf16 rounding", or "" if they are not like those of any coarse format.
std::string describe_rounding(const Tally& tally, std::uint64_t element_count);

}  // namespace hone
