#pragma once

#include <map>
#include <string>

#include "trial/evaluation.hpp"
#include "worker/program.hpp"

namespace hone {

/// How fast a device can do one thing, and the kernel that finds out. Each back end has its own probes, in its
/// `probes` folder. A probe's `WORK` says how much of the thing one run does.
struct Probe {
  std::string name;
  std::string file;
  Params settings;
  /// "B", "FLOP" or "run".
  std::string unit;
};

const std::vector<Probe>& probes();

/// A device's ceilings, each measured when first needed and kept in a file.
class Ceilings {
 public:
  Ceilings(Site& site, const fs::path& cache);

  /// Units of the probe's work per second.
  double rate(const std::string& name);

  /// Starts building the probes that `limit` will need.
  void prefetch(const Task& task, const Shape& shape);

  /// The largest of bytes over bandwidth, operations over their rate, and the shortest kernel.
  Limit limit(const Task& task, const Shape& shape);

  void forget();

 private:
  /// For each ceiling that bears on the task, the work that it must do.
  std::map<std::string, double> demands(const Task& task, const Shape& shape) const;
  std::vector<Program> programs_of(const Probe& probe);
  double measure(const Probe& probe);

  Site& site_;
  fs::path folder_;
  TaskRef probe_task_;
  std::map<std::string, double> rates_;
};

}  // namespace hone
