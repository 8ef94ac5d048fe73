#pragma once

#include <cstdint>
#include <functional>

namespace hone {

/// Splits [0, count) into one range per core, or fewer so that each has `grain` items, and waits for `body` on all.
/// No thread outlives the call: a pool that spins while idle would take time from the kernel being measured.
void parallel_ranges(std::uint64_t count, std::uint64_t grain,
                     const std::function<void(std::uint64_t begin, std::uint64_t end)>& body);

}  // namespace hone
