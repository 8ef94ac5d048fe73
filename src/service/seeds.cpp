#include "service/seeds.hpp"

#include <string>

#include "base/hash.hpp"
#include "base/random.hpp"

namespace hone {

std::uint64_t Seeds::fresh() {
  const std::lock_guard lock(mutex_);
  return draw();
}

std::uint64_t Seeds::shared() {
  const std::lock_guard lock(mutex_);
  return shared_ ? *shared_ : shared_.emplace(draw());
}

void Seeds::spent(std::uint64_t seed) {
  const std::lock_guard lock(mutex_);
  if (shared_ == seed) shared_.reset();
}

std::uint64_t Seeds::draw() { return origin_ ? derive_seed(*origin_, std::to_string(drawn_++)) >> 11 : fresh_seed(); }

}  // namespace hone
