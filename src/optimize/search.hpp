#pragma once

#include <optional>
#include <string>
#include <vector>

#include "evaluator/evaluator.hpp"

namespace hone {

/// One kernel with its params, and what an evaluation found.
struct Trial {
  KernelRef kernel;
  Result result;

  Candidate candidate() const { return {kernel, result.params}; }
};

/// The weighted geometric mean of a passing result's times.
double score_of(const Result& result, const std::vector<Target>& targets);

struct SearchLimits {
  std::string strategy = "random";
  /// It starts when the first kernel has been screened, and does not keep any kernel's defaults from being tried.
  double budget_s = 60;
  std::optional<std::size_t> trials;
};

struct SearchOutcome {
  /// In the order tried. The first is the first kernel with its defaults.
  std::vector<Trial> trials;
  /// How many came from the store.
  std::size_t resumed = 0;
  /// Every allowed point of every kernel was tried.
  bool complete = false;
  Strings warnings;
};

/// Screens each kernel's defaults, then the other points of their spaces by turns. `base` gives the task, the targets,
/// the seed and the timeout.
SearchOutcome search(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                     const SearchLimits& limits, const OnProgress& on_progress);

}  // namespace hone
