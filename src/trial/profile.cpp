#include "trial/profile.hpp"

namespace hone {

std::string operation_of(const std::string& instruction) {
  // A predicate, such as `@!P0`, may come first.
  const Strings parts = words(instruction + " ? ?");
  return split(parts[parts[0].starts_with('@') ? 1 : 0], '.')[0];
}

}  // namespace hone
