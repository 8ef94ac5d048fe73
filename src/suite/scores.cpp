#include "suite/scores.hpp"

#include <algorithm>
#include <map>

#include "measure/limit.hpp"
#include "measure/statistics.hpp"

namespace hone {
namespace {

std::optional<double> mean_of_those_with(const std::vector<Means>& all, std::optional<double> Means::*figure) {
  std::vector<double> figures;
  for (const Means& one : all) {
    if (one.*figure) figures.push_back(*(one.*figure));
  }
  return figures.empty() ? std::nullopt : std::optional(geometric_mean(figures));
}

Means combined(const std::vector<Means>& all) {
  return {mean_of_those_with(all, &Means::share_of_limit), mean_of_those_with(all, &Means::speedup),
          mean_of_those_with(all, &Means::sol_score)};
}

/// The speed-up that is sure. A plain kernel that was too slow to time took its whole timeout at some shape.
double least_speedup(const TaskOutcome& outcome) {
  if (const std::optional<double> speedup = means_of(outcome).speedup) return *speedup;
  if (!outcome.plain || !outcome.plain->too_slow) return 0;
  return outcome.plain_timeout_s * 1e6 / std::ranges::max(shape_scores(outcome), {}, &ShapeScore::time_us).time_us;
}

}  // namespace

std::vector<ShapeScore> shape_scores(const TaskOutcome& outcome) {
  if (!outcome.passed()) return {};
  const bool has_plain = outcome.plain && outcome.plain->passed();
  std::vector<Result> rivals = outcome.baselines;
  std::erase_if(rivals, std::not_fn(&Result::passed));
  const bool against_plain = rivals.empty() && has_plain;
  if (against_plain) rivals = {*outcome.plain};
  Result best = outcome.best.value();
  score_against_baselines(best, rivals);

  std::vector<ShapeScore> scores;
  for (std::size_t i = 0; i < best.timings.size(); ++i) {
    const auto time_of = [&](const Result& result) { return result.timings.at(i).time_us.value; };
    ShapeScore& score = scores.emplace_back(ShapeScore{.axes = best.timings[i].axes,
                                                       .time_us = time_of(best),
                                                       .limit = best.timings[i].limit.value_or(Limit()),
                                                       .baseline_is_plain = against_plain,
                                                       .sol_score = best.timings[i].sol_score,
                                                       .library_share = best.timings[i].library_share});
    if (has_plain) score.plain_us = time_of(*outcome.plain);
    if (rivals.empty()) continue;
    const Result& rival = *std::ranges::min_element(rivals, {}, time_of);
    score.baseline = rival.kernel;
    score.baseline_us = time_of(rival);
  }
  return scores;
}

Means means_of(const TaskOutcome& outcome) {
  std::vector<Means> shapes;
  for (const ShapeScore& score : shape_scores(outcome))
    shapes.push_back({score.share_of_limit(), score.speedup(), score.sol_score});
  return combined(shapes);
}

GroupScore score_all(const std::vector<TaskOutcome>& outcomes) {
  GroupScore score{.tasks = outcomes.size()};
  std::vector<Means> means;
  for (const TaskOutcome& outcome : outcomes) {
    if (!outcome.passed()) continue;
    ++score.passed;
    means.push_back(means_of(outcome));
    for (std::size_t i = 0; i < kFastFactors.size(); ++i)
      score.fast[i] += kFastFactors[i] == 0 || least_speedup(outcome) > kFastFactors[i] ? 1 : 0;
  }
  for (double& count : score.fast) count /= static_cast<double>(std::max<std::size_t>(score.tasks, 1));
  score.means = combined(means);
  return score;
}

std::optional<GroupScore> score_over(const std::string& baseline, std::vector<TaskOutcome> outcomes) {
  bool has_any = false;
  for (TaskOutcome& outcome : outcomes) {
    std::erase_if(outcome.baselines, [&](const Result& result) { return result.kernel != baseline; });
    outcome.plain.reset();
    has_any = has_any || !outcome.baselines.empty();
  }
  return has_any ? std::optional(score_all(outcomes)) : std::nullopt;
}

std::optional<GroupScore> score_by_allclose(const std::vector<TaskOutcome>& outcomes) {
  std::vector<TaskOutcome> tested(outcomes.size());
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const std::vector<Result>& results = outcomes[i].allclose;
    if (!results.empty()) tested[i] = {.best = results.front(), .baselines = {results.back()}};
  }
  const bool has_any = std::ranges::any_of(tested, [](const TaskOutcome& one) { return one.best.has_value(); });
  return has_any ? std::optional(score_all(tested)) : std::nullopt;
}

std::vector<GroupScore> score_groups(const std::vector<TaskOutcome>& outcomes) {
  std::map<std::string, std::vector<TaskOutcome>> groups;
  for (const TaskOutcome& outcome : outcomes) {
    if (!outcome.group.empty()) groups[outcome.group].push_back(outcome);
  }
  std::vector<GroupScore> scores;
  for (const auto& [name, members] : groups) scores.emplace_back(score_all(members)).name = name;
  return scores;
}

}  // namespace hone
