#include "report/profile_summary.hpp"

#include <nlohmann/json.hpp>

#include "measure/diagnosis.hpp"
#include "measure/profile_text.hpp"
#include "trial/json.hpp"

namespace hone {
namespace {

Json widths_json(const std::map<int, int>& accesses) {
  Json json = Json::object();
  for (const auto& [bytes, count] : accesses) json[std::to_string(bytes)] = count;
  return json;
}

Json counters_json(const Counters& counters) {
  return {{"time_us", counters.time_us},
          {"dram_throughput", counters.dram_throughput},
          {"compute_throughput", counters.compute_throughput},
          {"shared_throughput", counters.shared_throughput},
          {"achieved_occupancy", counters.achieved_occupancy},
          {"sectors_per_load", counters.loads.sectors_per_request()},
          {"sectors_per_store", counters.stores.sectors_per_request()},
          {"shared_passes", counters.shared_passes},
          {"bank_conflicts", counters.bank_conflicts},
          {"local_traffic_bytes", 32 * counters.local_sectors}};
}

Json launch_json(const Launch& launch) {
  const Resources& resources = launch.resources;
  Json json = {
      {"function", launch.function}, {"registers", resources.registers}, {"shared_bytes", resources.shared_bytes}};
  if (const auto& code = launch.instructions) {
    json.update({{"local_bytes", resources.local_bytes},
                 {"spill_store_bytes", resources.spill_store_bytes},
                 {"spill_load_bytes", resources.spill_load_bytes},
                 {"loads", widths_json(code->loads)},
                 {"stores", widths_json(code->stores)},
                 {"bulk_copies", code->bulk_copies},
                 {"tensor_cores", code->tensor_cores}});
  }
  if (const auto& geometry = launch.geometry) {
    json.update({{"grid", geometry->grid},
                 {"block", geometry->block},
                 {"dynamic_shared_bytes", geometry->dynamic_shared_bytes}});
  }
  if (const auto& occupancy = launch.occupancy) {
    json.update({{"occupancy", occupancy->share},
                 {"resident_blocks", occupancy->blocks},
                 {"limiter", occupancy->limiter},
                 {"waves", occupancy->waves}});
  }
  if (!launch.hot_loop.empty()) json["instruction_mix"] = instruction_mix(launch.hot_loop);
  for (const auto& [text, file, line] : launch.hot_loop)
    json["hot_loop"].push_back({{"text", text}, {"file", file}, {"line", line}});
  for (const auto& [file, line, share, reason] : launch.stalls)
    json["stalls"].push_back({{"file", file}, {"line", line}, {"share", share}, {"reason", reason}});
  if (launch.counters) json["counters"] = counters_json(*launch.counters);
  return json;
}

/// The part that `bench` would show.
Judgement judgement_in(const ProfileSummary& summary) {
  return {.heading = summary.heading, .results = {summary.result}};
}

}  // namespace

Json to_json(const Profile& profile) {
  const std::vector<Cause> causes = diagnose(profile);
  Json json = {{"axes", to_json(profile.axes)}, {"launches", Json::array()},         {"loops", Json::array()},
               {"notes", profile.notes},        {"bottleneck", causes.front().name}, {"causes", Json::array()}};
  for (const Launch& launch : profile.launches) json["launches"].push_back(launch_json(launch));
  for (const auto& [file, line, column, vectorised, remark] : profile.loops)
    json["loops"].push_back(
        {{"file", file}, {"line", line}, {"column", column}, {"vectorised", vectorised}, {"remark", remark}});
  for (const Cause& cause : causes)
    json["causes"].push_back({{"name", cause.name}, {"evidence", cause.evidence}, {"remedy", cause.remedy}});
  return json;
}

std::string as_text(const ProfileSummary& summary) {
  if (!summary.profile) return as_text(judgement_in(summary));
  const std::string text =
      profile_text(*summary.profile) + (summary.shows_machine_code ? hot_loops_text(*summary.profile) : "");
  if (!summary.only_built) return as_text(judgement_in(summary)) + '\n' + text;
  const Result& result = summary.result;
  return printable(fmt::format("{}{}{} for {} at {}: built, but neither checked nor timed\n\n", result.kernel,
                               result.params.empty() ? "" : " ", to_string(result.params),
                               summary.heading.devices.front().architecture, to_string(summary.profile->axes))) +
         text;
}

std::string as_json(const ProfileSummary& summary) {
  Json json = to_json(judgement_in(summary));
  json.erase("baselines");
  // A kernel that never ran has earned no `pass`.
  if (summary.only_built && summary.profile) json["results"][0]["verdict"] = nullptr;
  json["profile"] = summary.profile ? to_json(*summary.profile) : Json();
  return json_document(json);
}

}  // namespace hone
