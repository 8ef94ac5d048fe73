#include "base/parallel.hpp"

#include <algorithm>
#include <thread>
#include <vector>

#include "base/host.hpp"

namespace hone {

void parallel_ranges(std::uint64_t count, std::uint64_t grain,
                     const std::function<void(std::uint64_t begin, std::uint64_t end)>& body) {
  const std::uint64_t parts = std::clamp<std::uint64_t>(count / grain, 1, usable_cores());
  std::vector<std::jthread> helpers;
  for (std::uint64_t part = 1; part < parts; ++part) {
    helpers.emplace_back(body, count * part / parts, count * (part + 1) / parts);
  }
  body(0, count / parts);
}

}  // namespace hone
