#include "report/pricing_summary.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "report/summary.hpp"
#include "report/table.hpp"

namespace hone {
namespace {

std::string marked_time(double time_us, bool is_estimated) { return (is_estimated ? "~" : "") + format_time(time_us); }
std::string cost_of_million(const WorkPlan& plan) { return fmt::format("${:.4g}", 1e6 * plan.dollars); }

std::string item_text(const WorkItem& item) {
  Strings parts = item.types;
  parts.insert(parts.begin(), item.task);
  parts.push_back(to_string(item.shape));
  return printable(std::string(trim(join(parts, " "))));
}

std::string ranking_text(const Pricing& pricing) {
  std::vector<Strings> rows = {{"device", "an hour", "the work", "a million times", ""}};
  for (const WorkPlan& alone : pricing.ranking) {
    const PricedDevice& device = pricing.devices[alone.devices.front()];
    rows.push_back({description_of(device.device), fmt::format("${:.2f}", device.dollars_an_hour),
                    marked_time(alone.time_us, alone.is_estimated), cost_of_million(alone),
                    alone.time_us > pricing.latency_us.value_or(infinity()) ? "too slow" : ""});
  }
  return rows.size() > 1 ? format_table(rows, "lrrrl") + '\n' : "";
}

std::string mix_text(const Pricing& pricing) {
  if (!pricing.mix) return "No mix of these devices has a time for all the work.\n";
  const WorkPlan& mix = *pricing.mix;
  const std::string bound = pricing.latency_us ? " within " + format_time(*pricing.latency_us) : "";
  const std::string opening =
      pricing.meets_latency() ? "The cheapest mix" + bound : "No mix ends" + bound + ". The fastest";
  std::vector<Strings> rows = {{"work", "calls", "device", "a call", "from"}};
  for (std::size_t i = 0; i < pricing.items.size(); ++i) {
    const PricedDevice& device = pricing.devices[mix.devices[i]];
    const ItemTime& time = device.times[i].value();
    rows.push_back({item_text(pricing.items[i]), fmt::format("{}", pricing.items[i].calls),
                    printable(device.device.name), marked_time(time.time_us, time.is_estimated),
                    fmt::format("run {}, {}", time.run, printable(time.kernel))});
  }
  return fmt::format("{} takes {}, and costs {} a million times:\n{}", opening,
                     marked_time(mix.time_us, mix.is_estimated), cost_of_million(mix), format_table(rows, "lrlrl"));
}

std::string omissions_text(const Pricing& pricing) {
  std::string text;
  for (const PricedDevice& device : pricing.devices) {
    const auto missing = std::ranges::find(device.times, false, &std::optional<ItemTime>::has_value);
    if (missing == device.times.end()) continue;
    text += fmt::format("{} has no time for {}: it does not fit, or needs a `hone bench` there.\n",
                        description_of(device.device), item_text(pricing.items[missing - device.times.begin()]));
  }
  for (const DeviceInfo& device : pricing.unpriced) text += description_of(device) + " has no --price.\n";
  return text;
}

Json plan_json(const WorkPlan& plan) {
  return {{"devices", plan.devices},
          {"time_us", plan.time_us},
          {"dollars", plan.dollars},
          {"estimated", plan.is_estimated}};
}

Json item_time_json(const std::optional<ItemTime>& time) {
  if (!time) return {};
  return {{"time_us", time->time_us}, {"estimated", time->is_estimated}, {"run", time->run}, {"kernel", time->kernel}};
}

}  // namespace

std::string as_text(const Pricing& pricing) {
  const bool has_estimates =
      std::ranges::any_of(pricing.ranking, &WorkPlan::is_estimated) || (pricing.mix && pricing.mix->is_estimated);
  return ranking_text(pricing) + mix_text(pricing) +
         (has_estimates ? "~ is estimated from the device's ceilings, and the share of the limit in another run.\n"
                        : "") +
         omissions_text(pricing);
}

std::string as_json(const Pricing& pricing) {
  Json json = {{"work", Json::array()},
               {"devices", Json::array()},
               {"ranking", Json::array()},
               {"mix", pricing.mix ? plan_json(*pricing.mix) : Json()},
               {"meets_latency", pricing.meets_latency()}};
  for (const WorkItem& item : pricing.items)
    json["work"].push_back(
        {{"task", item.task}, {"types", item.types}, {"axes", to_json(item.shape)}, {"calls", item.calls}});
  for (const PricedDevice& device : pricing.devices) {
    Json entry = to_json(device.device);
    entry["dollars_an_hour"] = device.dollars_an_hour;
    for (const std::optional<ItemTime>& time : device.times) entry["times"].push_back(item_time_json(time));
    json["devices"].push_back(entry);
  }
  for (const WorkPlan& alone : pricing.ranking) json["ranking"].push_back(plan_json(alone));
  return json_document(json);
}

}  // namespace hone
