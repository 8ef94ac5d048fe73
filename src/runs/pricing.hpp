// Which devices do a mix of work for the least money.
#pragma once

#include "runs/stored_times.hpp"

namespace hone {

struct HourlyPrice {
  /// A part of a device's name, or its back end.
  std::string device;
  double dollars = 0;
};

struct PricedDevice : DeviceTimes {
  double dollars_an_hour = 0;
};

/// Each item on one device, and one item after another.
struct WorkPlan {
  /// For each item, the place of its device.
  std::vector<std::size_t> devices;
  double time_us = 0;
  double dollars = 0;
  bool is_estimated = false;
};

struct Pricing {
  std::vector<WorkItem> items;
  std::vector<PricedDevice> devices;
  /// Those in the store that no price names.
  std::vector<DeviceInfo> unpriced;
  /// One for each device that can do all the work, the cheapest first.
  std::vector<WorkPlan> ranking;
  std::optional<double> latency_us;
  /// The cheapest within the latency; or, if none is, the fastest. There is none if no device has a time for some item.
  std::optional<WorkPlan> mix;

  bool meets_latency() const { return mix && mix->time_us <= latency_us.value_or(mix->time_us); }
};

/// Of the prices that name a device, the longest counts. Throws `BadInput` for one that names none.
Pricing price_work(std::vector<WorkItem> items, const std::vector<DeviceTimes>& devices,
                   const std::vector<HourlyPrice>& prices, std::optional<double> latency_us);

}  // namespace hone
