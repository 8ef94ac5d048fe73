#include "report/numerics_summary.hpp"

#include <nlohmann/json.hpp>

#include "report/summary.hpp"
#include "report/table.hpp"

namespace hone {
namespace {

struct BitComparison {
  std::string device;
  std::string other;
  Strings differences;
};

/// Each device with the later ones, and with the other fingerprints.
std::vector<BitComparison> bit_comparisons_in(const NumericsListing& listing) {
  std::vector<std::pair<std::string, std::string>> named;
  for (const auto& [device, numerics, problem] : listing.devices) {
    if (numerics) named.emplace_back(device.id, numerics->fingerprint);
  }
  const std::size_t devices = named.size();
  for (const std::string& fingerprint : listing.others) named.emplace_back(trim(fingerprint), fingerprint);
  std::vector<BitComparison> comparisons;
  for (std::size_t i = 0; i < devices; ++i) {
    for (std::size_t j = i + 1; j < named.size(); ++j)
      comparisons.push_back(
          {named[i].first, named[j].first, differences_between(named[i].second, named[j].second).value()});
  }
  return comparisons;
}

const char* kept_or_flushed(bool is_kept) { return is_kept ? "kept" : "flushed"; }

std::string numerics_text(const Numerics& numerics) {
  std::string text = fmt::format("  f32 rounds {}. Subnormal inputs are {}, and subnormal results {}. a * b + c {}.\n",
                                 numerics.rounding, kept_or_flushed(numerics.keeps_subnormal_inputs),
                                 kept_or_flushed(numerics.keeps_subnormal_results),
                                 numerics.fuses_multiply_add ? "is fused" : "rounds twice");
  std::vector<Strings> rows = {{"worst error, ulp", "library", "fast"}};
  for (const auto& [name, ulps, fast_ulps] : numerics.functions)
    rows.push_back({name, fmt::format("{:.2f}", ulps), fmt::format("{:.2f}", fast_ulps)});
  text += format_table(rows, "lrr");
  rows = {{"tensor cores", "accumulator bits", "rounds", "subnormal inputs", "subnormal sums"}};
  for (const Numerics::TensorFormat& format : numerics.tensor_formats) {
    rows.push_back({format.name, std::to_string(format.accumulator_bits), format.rounding,
                    kept_or_flushed(format.keeps_subnormal_inputs), kept_or_flushed(format.keeps_subnormal_sums)});
  }
  return text + (rows.size() > 1 ? format_table(rows, "lrlll") : "") + "  fingerprint " + numerics.fingerprint + '\n';
}

Json numerics_json(const Numerics& numerics) {
  Json json = {{"fingerprint", numerics.fingerprint},
               {"rounding", numerics.rounding},
               {"keeps_subnormal_inputs", numerics.keeps_subnormal_inputs},
               {"keeps_subnormal_results", numerics.keeps_subnormal_results},
               {"fuses_multiply_add", numerics.fuses_multiply_add},
               {"functions", Json::object()},
               {"tensor_cores", Json::object()}};
  for (const auto& [name, ulps, fast_ulps] : numerics.functions)
    json["functions"][name] = {{"ulps", ulps}, {"fast_ulps", fast_ulps}};
  for (const Numerics::TensorFormat& format : numerics.tensor_formats) {
    json["tensor_cores"][format.name] = {{"accumulator_bits", format.accumulator_bits},
                                         {"rounding", format.rounding},
                                         {"keeps_subnormal_inputs", format.keeps_subnormal_inputs},
                                         {"keeps_subnormal_sums", format.keeps_subnormal_sums}};
  }
  return json;
}

}  // namespace

std::string as_text(const NumericsListing& listing) {
  std::string text;
  for (const auto& [device, numerics, problem] : listing.devices)
    text += fmt::format("{}: {}\n{}\n", device.id, device.name,
                        numerics ? numerics_text(*numerics) : "  " + problem + '\n');
  for (const auto& [device, other, differences] : bit_comparisons_in(listing)) {
    text += fmt::format("{} and {} {}.\n", device, other,
                        differences.empty() ? "give equal bits for equal operations in the same order"
                                            : "give other bits in: " + join(differences));
  }
  return text;
}

std::string as_json(const NumericsListing& listing) {
  Json json = {{"devices", Json::array()}, {"comparisons", Json::array()}};
  for (const auto& [device, numerics, problem] : listing.devices) {
    Json entry = to_json(device);
    entry["numerics"] = numerics ? numerics_json(*numerics) : Json();
    if (!problem.empty()) entry["problem"] = problem;
    json["devices"].push_back(entry);
  }
  for (const auto& [device, other, differences] : bit_comparisons_in(listing))
    json["comparisons"].push_back({{"device", device}, {"other", other}, {"differences", differences}});
  return json_document(json);
}

}  // namespace hone
