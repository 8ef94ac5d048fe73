// What each command has to say, ready to be written as text or as JSON.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "export/patch.hpp"
#include "generator/generate.hpp"
#include "optimize/optimize.hpp"
#include "report/changes_summary.hpp"
#include "report/export_summary.hpp"
#include "trial/json.hpp"

namespace hone {

struct RunHeading {
  std::string task;
  std::vector<DeviceInfo> devices;
  std::uint64_t seed = 0;
  Strings warnings;
};

/// `check` and `bench`.
struct Judgement {
  RunHeading heading;
  std::vector<Result> results;
  std::vector<Result> baselines;
  /// The store's number for it, or 0.
  RunId run = 0;
  std::optional<Changes> against;
};

/// The kernels that a search got from the task's formula.
struct GenerationSummary {
  std::string formula;
  std::vector<GeneratedKernel> kernels;
};

struct ShapeSummary;

struct OptimizeSummary {
  RunHeading heading;
  Optimization optimization;
  double seconds = 0;
  RunId run = 0;
  fs::path winner_file;
  /// The start, for the sizes that the winner's `require` lines exclude.
  fs::path fallback_file;
  fs::path page_file;
  std::optional<Exported> exported;
  std::vector<ShapeSummary> per_shape;
  std::optional<GenerationSummary> generation;
  /// Only where the start is a user's own file. Without a file, its notes say why there is none.
  std::optional<Patch> patch;
  fs::path patch_file;
};

/// One search of `--per-shape`. Its start is the winner over all shapes.
struct ShapeSummary {
  Shape shape;
  OptimizeSummary summary;
};

struct DeviceListing {
  struct Present {
    DeviceInfo info;
    std::map<std::string, double> ceilings;
    /// Why there are no ceilings.
    std::string problem;
  };
  struct Missing {
    std::string backend;
    std::string reason;
  };

  std::vector<Present> devices;
  std::vector<Missing> missing;
  Strings missing_protections;
  Strings missing_tools;
};

/// A result with the word, if any, that says what part it plays.
struct Row {
  std::string role;
  const Result* result;
};

/// Each verdict with its reasons, then a table of times for each device and shape.
std::string results_text(const std::vector<Row>& rows);

std::string as_text(const Judgement& judgement);
std::string as_text(const OptimizeSummary& summary);
std::string as_text(const DeviceListing& listing);

Json to_json(const DeviceInfo& device);
Json to_json(const Judgement& judgement);

std::string as_json(const Judgement& judgement);
std::string as_json(const OptimizeSummary& summary);
std::string as_json(const DeviceListing& listing);
std::string error_as_json(const std::string& message);

}  // namespace hone
