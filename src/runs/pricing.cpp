#include "runs/pricing.hpp"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

constexpr double kMicrosecondsInAnHour = 3600e6;

/// Beyond so many plans, those that are nearly as fast as a cheaper one are dropped.
constexpr std::size_t kMostPlans = 4096;

bool is_price_of(const HourlyPrice& price, const DeviceInfo& device) {
  const std::string wanted = lower_case(price.device);
  return wanted == device.backend || lower_case(description_of(device)).find(wanted) != std::string::npos;
}

/// With the next item on that device, if that has a time for it.
std::optional<WorkPlan> extended(const Pricing& pricing, WorkPlan plan, std::size_t device) {
  const std::size_t item = plan.devices.size();
  const std::optional<ItemTime>& time = pricing.devices[device].times[item];
  if (!time) return std::nullopt;
  const double time_us = pricing.items[item].calls * time->time_us;
  plan.devices.push_back(device);
  plan.time_us += time_us;
  plan.dollars += time_us / kMicrosecondsInAnHour * pricing.devices[device].dollars_an_hour;
  plan.is_estimated = plan.is_estimated || time->is_estimated;
  return plan;
}

/// Those that no other beats in both time and cost, the fastest first.
std::vector<WorkPlan> pareto_front(std::vector<WorkPlan> plans) {
  std::ranges::sort(plans, {}, [](const WorkPlan& one) { return std::pair(one.time_us, one.dollars); });
  const bool are_too_many = plans.size() > kMostPlans;
  const double least_saving =
      are_too_many ? (plans.front().dollars - std::ranges::min(plans, {}, &WorkPlan::dollars).dollars) / kMostPlans : 0;
  std::vector<WorkPlan> front;
  for (WorkPlan& one : plans) {
    if (front.empty() || one.dollars < front.back().dollars - least_saving) front.push_back(std::move(one));
  }
  return front;
}

std::optional<WorkPlan> cheapest_mix(const Pricing& pricing) {
  std::vector<WorkPlan> front(1);
  for (std::size_t item = 0; item < pricing.items.size(); ++item) {
    std::vector<WorkPlan> longer;
    for (const WorkPlan& plan : front) {
      for (std::size_t device = 0; device < pricing.devices.size(); ++device) {
        if (const std::optional<WorkPlan> next = extended(pricing, plan, device)) longer.push_back(*next);
      }
    }
    front = pareto_front(std::move(longer));
  }
  while (front.size() > 1 && front.back().time_us > pricing.latency_us.value_or(infinity())) front.pop_back();
  return front.empty() ? std::nullopt : std::optional(front.back());
}

}  // namespace

Pricing price_work(std::vector<WorkItem> items, const std::vector<DeviceTimes>& devices,
                   const std::vector<HourlyPrice>& prices, std::optional<double> latency_us) {
  Pricing pricing{.items = std::move(items), .latency_us = latency_us};
  Strings names;
  for (const DeviceTimes& one : devices) {
    names.push_back(description_of(one.device));
    const HourlyPrice* own = nullptr;
    for (const HourlyPrice& price : prices) {
      if (is_price_of(price, one.device) && (own == nullptr || price.device.size() >= own->device.size())) own = &price;
    }
    own != nullptr ? pricing.devices.push_back({one, own->dollars}) : pricing.unpriced.push_back(one.device);
  }
  for (const HourlyPrice& price : prices) {
    if (std::ranges::none_of(devices, [&](const DeviceTimes& one) { return is_price_of(price, one.device); }))
      throw BadInput({"--price"}, "no device in the store has '{}' in its name; it has {}", printable(price.device),
                     join(names, "; "));
  }
  for (std::size_t device = 0; device < pricing.devices.size(); ++device) {
    std::optional<WorkPlan> alone = WorkPlan();
    while (alone && alone->devices.size() < pricing.items.size()) alone = extended(pricing, *alone, device);
    if (alone) pricing.ranking.push_back(*alone);
  }
  std::ranges::stable_sort(pricing.ranking, {}, &WorkPlan::dollars);
  pricing.mix = cheapest_mix(pricing);
  return pricing;
}

}  // namespace hone
