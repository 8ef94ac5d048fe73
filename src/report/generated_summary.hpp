#pragma once

#include "report/summary.hpp"

namespace hone {

/// What `hone generate` wrote.
struct GeneratedFiles {
  std::string task;
  std::vector<GeneratedKernel> kernels;
  std::vector<fs::path> paths;
};

std::string as_text(const GeneratedFiles& files);
std::string as_json(const GeneratedFiles& files);

/// The one that the result's kernel calls, if that was generated; or "".
std::string vendor_library_of(const Result& result, const GenerationSummary& generation);

/// Each kernel with its best trial.
std::string as_text(const GenerationSummary& generation, const SearchOutcome& search);
Json to_json(const GenerationSummary& generation, const SearchOutcome& search);

}  // namespace hone
