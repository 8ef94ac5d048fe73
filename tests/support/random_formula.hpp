#pragma once

#include <cstdint>
#include <string>

#include "base/random.hpp"
#include "kernel/params.hpp"

namespace hone {

/// A task whose reference is the formula in `formula.txt`.
struct RandomTask {
  std::string toml;
  std::string formula;
};

/// Some lines of element-wise work, reductions, normalisations, windows and scans over three axes, read in many orders.
RandomTask random_task(std::uint64_t seed);

/// Random ones if they meet the kernel's `require` lines, and else nothing, which stands for its defaults.
std::optional<Params> random_params(const Kernel& kernel, Random& random);

}  // namespace hone
