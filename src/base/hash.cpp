#include "base/hash.hpp"

#include <fmt/core.h>
#include <xxhash.h>

namespace hone {

std::string hash_of(const std::vector<std::string>& parts) {
  std::vector<XXH128_hash_t> hashes;
  hashes.reserve(parts.size());
  for (const std::string& part : parts) hashes.push_back(XXH3_128bits(part.data(), part.size()));
  const XXH128_hash_t whole = XXH3_128bits(hashes.data(), hashes.size() * sizeof(XXH128_hash_t));
  return fmt::format("{:016x}{:016x}", whole.high64, whole.low64);
}

std::uint64_t derive_seed(std::uint64_t seed, std::string_view label) {
  return XXH3_64bits_withSeed(label.data(), label.size(), seed);
}

}  // namespace hone
