#include "report/suite_summary.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "report/result_text.hpp"
#include "report/summary.hpp"
#include "report/table.hpp"
#include "suite/scores.hpp"

namespace hone {
namespace {

/// What each of PyTorch's baselines is called in the scores.
const std::map<std::string, std::string> kPyTorchBaselines = {{"eager.py", "eager"},
                                                              {"torch_compile.py", "torch_compile"}};

std::string share_cell(std::optional<double> share) { return share ? fmt::format("{:.0f}%", 100 * *share) : ""; }
std::string factor_cell(std::optional<double> factor) { return factor ? fmt::format("{:.2f}x", *factor) : ""; }
std::string sol_cell(std::optional<double> score) { return score ? fmt::format("{:.2f}", *score) : ""; }
std::string time_cell(std::optional<double> time_us) { return time_us ? format_time(*time_us) : ""; }

std::string shapes_table(const TaskOutcome& outcome) {
  std::vector<Strings> rows = {{"", "shape", "time", "of limit", "", "baseline", "", "speed-up", "SOL", "plain"}};
  for (const ShapeScore& score : shape_scores(outcome)) {
    rows.push_back({" ", to_string(score.axes), format_time(score.time_us), share_cell(score.share_of_limit()),
                    score.limit.ceiling, printable(score.baseline), time_cell(score.baseline_us),
                    factor_cell(score.speedup()), sol_cell(score.sol_score),
                    score.baseline_is_plain ? "" : time_cell(score.plain_us)});
  }
  return format_table(rows, "llrrllrrrr");
}

std::string rival_text(const std::string& role, const Result& rival) {
  if (rival.passed()) return "";
  return detail(fmt::format("{} {}: ", role, printable(rival.kernel)),
                rival.too_slow ? "too slow to time" : to_string(rival.verdict) + "; " + rival.reason);
}

std::string library_text(const TaskOutcome& outcome) {
  Strings shares;
  for (const ShapeScore& score : shape_scores(outcome)) {
    if (score.library_share && (outcome.rewriting || *score.library_share > 0))
      add_once(shares, share_cell(score.library_share));
  }
  return shares.empty() ? "" : detail("in a library: ", join(shares) + " of its time");
}

std::string allclose_text(const TaskOutcome& outcome) {
  if (outcome.allclose.empty()) return "";
  const Result& result = outcome.allclose.front();
  return detail("allclose: ", result.passed() ? "pass" : to_string(result.verdict) + "; " + result.reason);
}

std::string others_text(const TaskOutcome& outcome) {
  std::string text;
  for (const Result& screen : outcome.screens) {
    Strings times;
    for (const Timing& timing : screen.timings) times.push_back(format_time(timing.time_us.value));
    if (screen.kernel != outcome.best.value().kernel) text += detail("also: ", label(screen) + ": " + join(times));
  }
  for (const Result& rejected : outcome.rejected)
    text += detail("also: ", label(rejected) + ": " + to_string(rejected.verdict)) + rejection_text(rejected);
  for (const Result& baseline : outcome.baselines) text += rival_text("baseline", baseline);
  return text + (outcome.plain ? rival_text("baseline", *outcome.plain) : "");
}

Strings score_cells(const std::string& name, const GroupScore& score) {
  Strings cells = {printable(name), fmt::format("{} of {}", score.passed, score.tasks)};
  for (const double share : score.fast) cells.push_back(share_cell(share));
  append(cells,
         {share_cell(score.means.share_of_limit), factor_cell(score.means.speedup), sol_cell(score.means.sol_score)});
  return cells;
}

Json means_json(const Means& means) {
  return {{"percent_of_limit", means.share_of_limit ? Json(100 * *means.share_of_limit) : Json()},
          {"speedup", or_null(means.speedup)},
          {"sol_score", or_null(means.sol_score)}};
}

Json shape_json(const ShapeScore& score) {
  Json json = {{"axes", to_json(score.axes)},
               {"time_us", score.time_us},
               {"limit_us", score.limit.time_us},
               {"limited_by", score.limit.ceiling},
               {"baseline", score.baseline_us ? Json(score.baseline) : Json()},
               {"baseline_is_plain", score.baseline_is_plain},
               {"baseline_us", or_null(score.baseline_us)},
               {"plain_us", or_null(score.plain_us)},
               {"library_share", or_null(score.library_share)}};
  json.update(means_json({score.share_of_limit(), score.speedup(), score.sol_score}));
  return json;
}

Json group_json(const GroupScore& score) {
  Json json = {{"tasks", score.tasks}, {"passed", score.passed}};
  for (std::size_t i = 0; i < kFastFactors.size(); ++i) json[fmt::format("fast_{}", kFastFactors[i])] = score.fast[i];
  json.update(means_json(score.means));
  return json;
}

}  // namespace

std::string heading_of(const SuiteSummary& summary) {
  return fmt::format("{} on {} ({})\n", count_of(summary.task_count, "task"), summary.device.id, summary.device.name);
}

std::string as_text(const TaskOutcome& outcome) {
  std::string text = fmt::format("\n{}{}{}: {}", printable(outcome.name), outcome.types.empty() ? "" : " ",
                                 join(outcome.types, " "), outcome.verdict);
  if (!outcome.best) return text + '\n' + detail("", outcome.reason);
  const Result& best = *outcome.best;
  text += fmt::format(", {} ({} in {:.1f} s{})\n", label(best), count_of(outcome.trials, "trial"), outcome.seconds,
                      outcome.resumed ? ", from the store" : "");
  text += best.passed() ? shapes_table(outcome) : rejection_text(best);
  text += library_text(outcome) + allclose_text(outcome);
  if (outcome.rewriting && !outcome.rewriting->is_finished)
    text += detail("note: ", fmt::format("its rewrites stopped after {} ({}); --resume goes on",
                                         count_of(outcome.rewriting->rounds, "round"), outcome.rewriting->stop));
  if (best.passed() && !best.whole_domain) text += detail("note: ", "its `require` lines exclude some sizes");
  return text + notes_text(best) + others_text(outcome);
}

std::string as_text(const SuiteSummary& summary) {
  std::vector<Strings> rows = {{"group", "passed"}};
  for (const int factor : kFastFactors) rows[0].push_back(fmt::format("fast_{}", factor));
  append(rows[0], {"of limit", "speed-up", "SOL"});
  for (const GroupScore& group : score_groups(summary.outcomes)) rows.push_back(score_cells(group.name, group));
  rows.push_back(score_cells("all", score_all(summary.outcomes)));
  for (const auto& [baseline, name] : kPyTorchBaselines) {
    if (const auto score = score_over(baseline, summary.outcomes)) rows.push_back(score_cells("over " + name, *score));
  }
  if (const auto score = score_by_allclose(summary.outcomes)) rows.push_back(score_cells("by allclose", *score));
  const std::size_t left = summary.task_count - summary.outcomes.size();
  return fmt::format("\n{}\n{} in {:.1f} s{}.{}\n", format_table(rows, "l" + std::string(rows[0].size() - 1, 'r')),
                     count_of(summary.outcomes.size(), "task"), summary.seconds,
                     summary.tokens ? ", with " + to_string(*summary.tokens, summary.cost) : "",
                     left > 0 ? fmt::format(" Interrupted with {} left; --resume goes on from here.", left) : "");
}

std::string as_json(const SuiteSummary& summary) {
  Json json = {{"device", to_json(summary.device)}, {"complete", summary.outcomes.size() == summary.task_count},
               {"seconds", summary.seconds},        {"all", group_json(score_all(summary.outcomes))},
               {"groups", Json::object()},          {"tasks", Json::array()}};
  for (const GroupScore& group : score_groups(summary.outcomes)) json["groups"][group.name] = group_json(group);
  for (const auto& [baseline, name] : kPyTorchBaselines) {
    if (const auto score = score_over(baseline, summary.outcomes)) json["over"][name] = group_json(*score);
  }
  if (const auto score = score_by_allclose(summary.outcomes)) json["allclose"] = group_json(*score);
  if (summary.tokens)
    json.update({{"input_tokens", summary.tokens->input},
                 {"output_tokens", summary.tokens->output},
                 {"cost", or_null(summary.cost)}});
  for (const TaskOutcome& outcome : summary.outcomes) {
    Json& task = json["tasks"].emplace_back(to_json(outcome));
    task.update(means_json(means_of(outcome)));
    task["shapes"] = Json::array();
    for (const ShapeScore& score : shape_scores(outcome)) task["shapes"].push_back(shape_json(score));
  }
  return json_document(json);
}

}  // namespace hone
