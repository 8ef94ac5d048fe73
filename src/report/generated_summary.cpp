#include "report/generated_summary.hpp"

#include <nlohmann/json.hpp>

#include "evaluator/choices.hpp"
#include "measure/statistics.hpp"
#include "report/table.hpp"

namespace hone {
namespace {

/// The time of its fastest trial, if one passed.
std::optional<double> best_time_us(const GeneratedKernel& kernel, const SearchOutcome& search) {
  for (const Trial& trial : search.best) {
    if (trial.kernel->name == kGeneratedFolder + kernel.file) return mean_time_us(trial.result);
  }
  return std::nullopt;
}

Json with_description(Json json, const GeneratedKernel& kernel) {
  json["idea"] = kernel.idea;
  if (!kernel.vendor_library.empty()) json["library"] = kernel.vendor_library;
  return json;
}

}  // namespace

std::string vendor_library_of(const Result& result, const GenerationSummary& generation) {
  for (const GeneratedKernel& kernel : generation.kernels) {
    // With a switch of the assembler, the name has that before it.
    if (result.kernel.ends_with(kGeneratedFolder + kernel.file)) return kernel.vendor_library;
  }
  return "";
}

std::string as_text(const GeneratedFiles& files) {
  std::string text;
  Strings paths;
  for (std::size_t i = 0; i < files.paths.size(); ++i) {
    text += fmt::format("Wrote {}: {}\n", files.paths[i].string(), files.kernels[i].idea);
    paths.push_back(shell_word(files.paths[i]));
  }
  return printable(text + fmt::format("Next: hone optimize {} {}\n", shell_word(files.task), join(paths, " ")));
}

std::string as_json(const GeneratedFiles& files) {
  Json kernels = Json::array();
  for (std::size_t i = 0; i < files.paths.size(); ++i)
    kernels.push_back(with_description({{"file", files.paths[i]}}, files.kernels[i]));
  return json_document({{"task", files.task}, {"kernels", kernels}});
}

std::string as_text(const GenerationSummary& generation, const SearchOutcome& search) {
  std::vector<Strings> rows = {{"from the formula", "best trial", "idea"}};
  for (const GeneratedKernel& kernel : generation.kernels) {
    const std::optional<double> time_us = best_time_us(kernel, search);
    rows.push_back({kGeneratedFolder + kernel.file, time_us ? format_time(*time_us) : "none", kernel.idea});
  }
  return '\n' + format_table(rows, "lrl");
}

Json to_json(const GenerationSummary& generation, const SearchOutcome& search) {
  Json kernels = Json::array();
  for (const GeneratedKernel& kernel : generation.kernels) {
    kernels.push_back(with_description({{"kernel", kGeneratedFolder + kernel.file}}, kernel));
    kernels.back()["time_us"] = or_null(best_time_us(kernel, search));
  }
  return {{"formula", generation.formula}, {"kernels", kernels}};
}

}  // namespace hone
