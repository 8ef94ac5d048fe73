#include <algorithm>

#include "cli/assignment.hpp"
#include "cli/commands.hpp"
#include "report/out_folder.hpp"
#include "task/bake.hpp"

namespace hone {
namespace {

SearchLimits limits_of(const Options& options) {
  SearchLimits limits{.strategy = options.strategy, .trials = options.trials};
  limits.budget_s = options.budget_s.value_or(options.trials ? infinity() : limits.budget_s);
  return limits;
}

void annotate_all(Optimization& outcome, const Assignment& assignment) {
  assignment.annotate(outcome.start.result);
  for (Trial& trial : outcome.search.trials) assignment.annotate(trial.result);
  for (Result& result : outcome.fallen) assignment.annotate(result);
}

void write_winner(OptimizeSummary& summary, const Task& task, const OutFolder& out) {
  const Optimization& outcome = summary.optimization;
  const auto write = [&](const std::string& prefix, const Trial& trial) {
    return out.write(prefix + fs::path(trial.kernel->name).filename().string(),
                     source_to_keep(*trial.kernel, task.types, trial.result.params));
  };
  summary.winner_file = write("", outcome.winner.value());
  const Result& start = outcome.start.result;
  if (!outcome.winner->result.whole_domain && outcome.improved && (start.passed() || start.too_slow))
    summary.fallback_file = write("fallback_", outcome.start);
  out.write("report.json", as_json(summary));
}

}  // namespace

int run_optimize(Session& session) {
  const Stopwatch stopwatch;
  const Assignment assignment(session);
  const Task& task = *assignment.task;
  const OutFolder out(session.options.out.empty() ? fs::path("hone-out") / task.name : fs::path(session.options.out));
  const DeviceInfo& device = assignment.device_for(*assignment.kernels.front());
  const Request request = assignment.request_on(device);

  const RunId run = session.store.begin_run("optimize", task, device, assignment.seed);
  const EvaluatorSettings settings = session.evaluator_settings(task.folder);
  OptimizeSummary summary{.heading = {task.name, {device}, assignment.seed}};
  Optimization& outcome = summary.optimization;
  Evaluator evaluator(device, session.store, run, settings);
  outcome = optimize(evaluator, request, assignment.kernels, assignment.baselines_on(device),
                     limits_of(session.options), settings.on_progress);
  annotate_all(outcome, assignment);
  summary.heading.warnings = outcome.warnings;
  summary.seconds = stopwatch.seconds();
  if (outcome.winner) write_winner(summary, task, out);
  session.print(summary, outcome.warnings);
  session.store.end_run(run, as_json(summary));
  if (outcome.winner) return 0;

  std::vector<Result> rejected = outcome.fallen;
  rejected.push_back(outcome.start.result);
  for (const Trial& trial : outcome.search.trials) rejected.push_back(trial.result);
  return std::max(exit_status_for(rejected), 1);
}

}  // namespace hone
