// The figures by which tasks, and groups of them, are compared.
#pragma once

#include <array>

#include "suite/outcome.hpp"

namespace hone {

/// The best kernel of a task at one shape.
struct ShapeScore {
  Shape axes;
  double time_us = 0;
  Limit limit;
  /// The fastest of the task's baselines that passed, or else the plain kernel, or else "".
  std::string baseline;
  bool baseline_is_plain = false;
  std::optional<double> baseline_us;
  std::optional<double> plain_us;
  std::optional<double> sol_score;
  std::optional<double> library_share;

  double share_of_limit() const { return limit.time_us / time_us; }
  std::optional<double> speedup() const { return baseline_us ? std::optional(*baseline_us / time_us) : std::nullopt; }
};

/// None for a task that did not pass.
std::vector<ShapeScore> shape_scores(const TaskOutcome& outcome);

/// Geometric means over whatever has the figure, and nothing if nothing has.
struct Means {
  std::optional<double> share_of_limit;
  std::optional<double> speedup;
  std::optional<double> sol_score;
};

Means means_of(const TaskOutcome& outcome);

/// The values of p in `fast_p`.
inline constexpr std::array kFastFactors = {0, 1, 2};

struct GroupScore {
  std::string name;
  std::size_t tasks = 0;
  std::size_t passed = 0;
  /// For each of `kFastFactors`, the share of the tasks that passed with a mean speed-up above it.
  std::array<double, kFastFactors.size()> fast{};
  /// Each task counts once, however many shapes it has.
  Means means;
};

GroupScore score_all(const std::vector<TaskOutcome>& outcomes);

/// The same, with speed-ups over one baseline alone. Nothing if no task has that.
std::optional<GroupScore> score_over(const std::string& baseline, std::vector<TaskOutcome> outcomes);

/// By KernelBench's own test, and over the problems' own models. Nothing if no task had that test.
std::optional<GroupScore> score_by_allclose(const std::vector<TaskOutcome>& outcomes);

/// By name. Tasks without a group are in none.
std::vector<GroupScore> score_groups(const std::vector<TaskOutcome>& outcomes);

}  // namespace hone
