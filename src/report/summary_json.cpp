#include <nlohmann/json.hpp>

#include "report/generated_summary.hpp"
#include "report/rewrite_summary.hpp"
#include "report/summary.hpp"
#include "trial/json_mapping.hpp"

namespace hone {
namespace {

Json describe(const std::vector<SpaceReport>& spaces) {
  Json list = Json::array();
  for (const SpaceReport& space : spaces) {
    list.push_back({{"kernel", space.kernel},
                    {"strategy", space.strategy},
                    {"trials", space.trials},
                    {"accuracy", or_null(space.accuracy)},
                    {"warm_start", space.warm_start}});
  }
  return list;
}

Json phases_of(const Optimization& outcome) {
  const SearchOutcome& search = outcome.search;
  return {{"starting", search.starting_s},
          {"searching", search.searching_s},
          {"building", search.effort.building_s},
          {"judging", search.effort.judging_s},
          {"finals", outcome.finals_s}};
}

Json winner_of(const OptimizeSummary& summary) {
  const Optimization& outcome = summary.optimization;
  if (!outcome.winner) return nullptr;
  Json winner = {{"file", summary.winner_file.string()}};
  if (!summary.fallback_file.empty()) winner["fallback_file"] = summary.fallback_file.string();
  winner.update(to_json(outcome.winner->result));
  if (const std::string library =
          summary.generation ? vendor_library_of(outcome.winner->result, *summary.generation) : "";
      !library.empty())
    winner["library"] = library;
  winner["held_out"] = to_json(outcome.held_out.value());
  return winner;
}

Json heading_json(const RunHeading& heading) {
  Json json = {
      {"task", heading.task}, {"seed", heading.seed}, {"devices", Json::array()}, {"warnings", heading.warnings}};
  for (const DeviceInfo& device : heading.devices) json["devices"].push_back(to_json(device));
  return json;
}

}  // namespace

Json to_json(const DeviceInfo& device) {
  Json json = {{"id", device.id},
               {"name", device.name},
               {"architecture", device.architecture},
               {"processors", device.processors},
               {"memory_bytes", device.memory_bytes},
               {"cache_bytes", device.cache_bytes},
               {"software", device.software}};
  if (!device.host.empty()) json["host"] = device.host;
  return json;
}

Json to_json(const Judgement& judgement) {
  Json json = heading_json(judgement.heading);
  json["results"] = write_json(judgement.results);
  json["baselines"] = write_json(judgement.baselines);
  if (judgement.run > 0) json["run"] = judgement.run;
  if (judgement.against) json["against"] = to_json(*judgement.against);
  return json;
}

std::string as_json(const Judgement& judgement) { return json_document(to_json(judgement)); }

std::string as_json(const OptimizeSummary& summary) {
  const Optimization& outcome = summary.optimization;
  Json json = heading_json(summary.heading);
  json["winner"] = winner_of(summary);
  Json rejected = write_json(outcome.failed_finalists);
  for (const auto& [result, count] : outcome.search.rejected) {
    rejected.push_back(to_json(result));
    rejected.back()["trials"] = count;
  }
  json.update({{"improved", outcome.improved},
               {"start", to_json(outcome.start.result)},
               {"finalists", write_json(outcome.finalists)},
               {"baselines", write_json(outcome.baselines)},
               {"rejected", rejected},
               {"trials", outcome.search.count},
               {"resumed", outcome.search.resumed},
               {"shared", outcome.search.shared},
               {"complete", outcome.search.stop == Stop::complete},
               {"stop", to_string(outcome.search.stop)},
               {"spaces", describe(outcome.search.spaces)},
               {"phases", phases_of(outcome)},
               {"run", summary.run},
               {"seconds", summary.seconds}});
  if (!outcome.start.kernel) json["start"] = nullptr;
  if (!summary.page_file.empty()) json["report"] = summary.page_file.string();
  if (summary.exported) json["export"] = to_json(*summary.exported);
  if (summary.patch) {
    json["patch"] = {{"file", summary.patch_file.empty() ? Json() : Json(summary.patch_file.string())},
                     {"folder", summary.patch->folder.string()},
                     {"notes", summary.patch->notes}};
  }
  for (const auto& [shape, own] : summary.per_shape) {
    json["per_shape"].push_back({{"axes", to_json(shape)},
                                 {"winner", winner_of(own)},
                                 {"improved", own.optimization.improved},
                                 {"trials", own.optimization.search.count},
                                 {"run", own.run}});
  }
  if (summary.generation) json["generated"] = to_json(*summary.generation, outcome.search);
  if (outcome.rewrites) json["rewrites"] = to_json(*outcome.rewrites);
  if (outcome.rewrites && !outcome.rewrites->failure.empty()) json["error"] = outcome.rewrites->failure;
  return json_document(json);
}

std::string as_json(const DeviceListing& listing) {
  Json json = {{"devices", Json::array()},
               {"missing", Json::array()},
               {"missing_protections", listing.missing_protections},
               {"missing_tools", listing.missing_tools}};
  for (const DeviceListing::Present& device : listing.devices) {
    Json entry = to_json(device.info);
    entry["ceilings"] = device.ceilings;
    if (!device.problem.empty()) entry["problem"] = device.problem;
    json["devices"].push_back(entry);
  }
  for (const auto& [backend, reason] : listing.missing)
    json["missing"].push_back({{"backend", backend}, {"reason", reason}});
  return json_document(json);
}

std::string error_as_json(const std::string& message) { return json_document({{"error", message}}); }

}  // namespace hone
