#pragma once

#include "measure/ceilings.hpp"

namespace hone {

/// The largest of bytes over bandwidth, operations over their rate, and the shortest kernel. On a `warm` cache, data
/// that fits in it is held to its bandwidth. Measures only the ceilings that could bind. For `sums`, see `Task::bytes_at`.
Limit limit_of(const Task& task, const Shape& shape, bool warm, Ceilings& ceilings, const Scope& sums = {});

/// The same from any source of a device's ceilings.
using RateOf = std::function<std::optional<double>(const std::string& ceiling)>;
Limit limit_of(const Task& task, const Shape& shape, bool warm, const DeviceInfo& device, const RateOf& rate_of,
               const Scope& sums = {});

/// Starts building the probes that `limit_of` is sure to need.
void prefetch_limit(const Task& task, const Shape& shape, bool warm, Ceilings& ceilings);

/// Gives each timing its SOL score against the fastest baseline at its shape: 0.5 at that baseline's time, and 1 at
/// the limit.
void score_against_baselines(Result& result, const std::vector<Result>& baselines);

}  // namespace hone
