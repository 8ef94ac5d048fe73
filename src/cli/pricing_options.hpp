// The flags with which `runs` chooses a device.
#pragma once

#include "cli/flags.hpp"
#include "runs/pricing.hpp"

namespace hone {

struct PricingOptions {
  Strings prices;
  Strings work;
  std::optional<double> latency_s;

  bool is_wanted() const { return !prices.empty() || !work.empty() || latency_s; }
};

FlagList pricing_flags(PricingOptions& options);

/// Throws `BadInput`.
Pricing pricing_of(const PricingOptions& options, Archive& archive);

}  // namespace hone
