#include "report/capture_summary.hpp"

#include <nlohmann/json.hpp>

#include "report/table.hpp"
#include "trial/json.hpp"

namespace hone {

std::string as_text(const CaptureSummary& summary) {
  if (summary.task) return as_text(*summary.task);
  constexpr std::size_t kMostRows = 20;
  double total_us = 0;
  for (const KernelTime& kernel : summary.kernels) total_us += kernel.time_us;
  std::vector<Strings> rows = {{"share", "time", "launches", "kernel"}};
  for (const auto& [name, launches, time_us] : summary.kernels) {
    if (rows.size() <= kMostRows)
      rows.push_back(
          {fmt::format("{:.0f}%", 100 * time_us / total_us), format_time(time_us), std::to_string(launches), name});
  }
  const std::size_t left = summary.kernels.size() + 1 - rows.size();
  return format_table(rows, "rrrl") + (left > 0 ? fmt::format("and {} more\n", left) : "") +
         "Next: add --kernel NAME --file FILE, for a task of one.\n";
}

std::string as_json(const CaptureSummary& summary) {
  Json json = summary.task ? Json::parse(as_json(*summary.task)) : Json::object();
  for (const auto& [name, launches, time_us] : summary.kernels)
    json["kernels"].push_back({{"name", name}, {"launches", launches}, {"time_us", time_us}});
  return json_document(json);
}

}  // namespace hone
