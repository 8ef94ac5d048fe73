#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

/// A 128-bit hash of a list of texts, as hexadecimal digits. Moving a boundary between two parts changes it.
std::string hash_of(const std::vector<std::string>& parts);

/// The seed of one named purpose. Streams with different labels are independent.
std::uint64_t derive_seed(std::uint64_t seed, std::string_view label);

}  // namespace hone
