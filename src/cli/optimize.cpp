#include <algorithm>

#include "base/interrupt.hpp"
#include "cli/commands.hpp"
#include "cli/rewriting.hpp"
#include "cli/selection.hpp"
#include "cli/stored_runs.hpp"
#include "export/winners.hpp"
#include "kernel/source_text.hpp"
#include "optimize/per_shape.hpp"
#include "optimize/resume.hpp"
#include "report/out_folder.hpp"
#include "store/archive.hpp"
#include "task/withheld.hpp"

namespace hone {
namespace {

SearchLimits limits_of(const Options& options) {
  SearchLimits limits{.strategy = options.strategy, .trials = options.trials, .resume = options.resume};
  limits.budget_s = options.budget_s.value_or(options.trials ? infinity() : limits.budget_s);
  // Most of the time belongs to the model.
  if (options.rewrites() && options.budget_s && !options.trials) limits.budget_s /= 4;
  return limits;
}

std::optional<RewriteSettings> rewriting_of(Session& session, const DeviceInfo& device) {
  std::optional<RewriteSettings> settings = rewrite_settings(session, device);
  if (!settings) return std::nullopt;
  // At least half of the rounds learn from earlier ones.
  settings->in_flight = session.options.requests.value_or(std::clamp<std::size_t>(settings->rounds / 2, 1, 4));
  settings->budget_s = session.options.budget_s.value_or(settings->budget_s);
  return settings;
}

void annotate_all(Optimization& outcome, const Selection& selection) {
  selection.annotate(outcome.start.result);
  for (Leaderboard::Rejections& group : outcome.search.rejected) selection.annotate(group.first);
  for (Result& result : outcome.failed_finalists) selection.annotate(result);
}

/// One search with its finals, as a run of its own. `command` is what the store calls it.
OptimizeSummary optimize_once(Session& session, const Selection& selection, const std::string& command, Request request,
                              const std::vector<KernelRef>& kernels, const Optimizer& optimizer) {
  const Stopwatch stopwatch;
  const DeviceInfo& device = selection.first_device();
  const auto [run, earlier_seed] =
      begin_or_resume(session.store, command, request, kernels, device, session.options.resume);
  if (earlier_seed) request.seed = session.options.seed.value_or(*earlier_seed);
  if (session.options.resume && !earlier_seed)
    warn("the store has no search of this task, these kernels and shapes on this device; starting one");
  EvaluatorSettings settings = session.evaluator_settings(request.task->folder);
  if (session.options.rewrites()) append(settings.access.hidden, withheld_files(*request.task, false));
  OptimizeSummary summary{.heading = {request.task->name, {device}, request.seed}, .run = run};
  Evaluator evaluator(device, session.store, run, settings);
  soften_first_interrupt();
  summary.optimization = optimizer(evaluator, request, settings.on_progress);
  annotate_all(summary.optimization, selection);
  summary.heading.warnings = summary.optimization.warnings;
  session.describe_workers(summary.heading, evaluator);
  summary.seconds = stopwatch.seconds();
  return summary;
}

fs::path write_trial(const OutFolder& out, const std::string& prefix, const Task& task, const Trial& trial) {
  return out.write(prefix + fs::path(trial.kernel->name).filename().string(),
                   source_to_keep(*trial.kernel, task.types, trial.result.params));
}

void write_winner(OptimizeSummary& summary, const Task& task, const OutFolder& out) {
  const Optimization& outcome = summary.optimization;
  summary.winner_file = write_trial(out, "", task, outcome.winner.value());
  const Result& start = outcome.start.result;
  if (!outcome.winner->result.whole_domain && outcome.improved && (start.passed() || start.too_slow))
    summary.fallback_file = write_trial(out, "fallback_", task, outcome.start);
}

void optimize_each_shape(Session& session, const Selection& selection, const Request& request,
                         const SearchLimits& limits, const OutFolder& out, OptimizeSummary& summary) {
  const auto run_search = [&](const Request& narrowed, const std::vector<KernelRef>& kernels,
                              const Optimizer& optimizer) {
    OptimizeSummary own = optimize_once(session, selection, "per-shape", narrowed, kernels, optimizer);
    const std::string prefix = fmt::format("shape{}_", summary.per_shape.size() + 1);
    const Optimization& outcome = own.optimization;
    own.winner_file = outcome.improved ? write_trial(out, prefix, *request.task, *outcome.winner) : summary.winner_file;
    session.store.end_run(own.run, as_json(own));
    summary.per_shape.push_back({narrowed.targets.front().shape, std::move(own)});
  };
  search_each_shape(request, selection.kernels, summary.optimization, limits, run_search);
}

void export_winners(Session& session, const Request& request, const OutFolder& out, OptimizeSummary& summary) try {
  const DeviceInfo& device = summary.heading.devices.front();
  const auto recheck = [&](const KernelRef& kernel, const std::vector<Target>& targets) {
    Request again = request;
    again.candidates = {{kernel}};
    again.targets = targets;
    again.timed = false;
    return session.evaluate(device, summary.run, again).results.front();
  };
  std::vector<const Optimization*> per_shape;
  for (const ShapeSummary& one : summary.per_shape) per_shape.push_back(&one.summary.optimization);
  const Files files = export_files(spec_of(request, device, summary.optimization, per_shape, recheck));
  Archive(session.store).keep_files(summary.run, files);
  summary.exported = write_export(files, out.path(), {summary.winner_file});
} catch (const BadInput& error) {
  summary.heading.warnings.push_back(fmt::format("the winner is written, but cannot be exported: {}", error.what()));
}

void write_patch(const Session& session, const Task& task, const OutFolder& out, OptimizeSummary& summary) try {
  const Optimization& outcome = summary.optimization;
  const KernelRef& start = outcome.start.kernel;
  const bool is_users_own = start && !start->files.empty() && start->language != Language::python &&
                            fs::exists(start->files.front()) && !is_within(start->files.front(), session.home.cache());
  if (!outcome.improved || !is_users_own) return;
  summary.patch = patch_for(task, *start, *outcome.winner.value().kernel, outcome.winner.value().result.params);
  if (!summary.patch->text.empty()) summary.patch_file = out.write("winner.patch", summary.patch->text);
} catch (const BadInput& reason) {
  summary.patch = {.notes = {fmt::format("{}, so use the export", reason.what())}};
}

int run_optimize(Session& session) {
  const Stopwatch stopwatch;
  const Selection selection(session, true);
  const Task& task = *selection.task;
  const OutFolder out(session.options.out.empty() ? fs::path("hone-out") / task.name : fs::path(session.options.out));
  const std::optional<RewriteSettings> rewriting = rewriting_of(session, selection.first_device());
  Request request = selection.request_on(selection.first_device());
  SearchLimits limits = limits_of(session.options);
  const bool per_shape = session.options.per_shape && request.targets.size() > 1;
  if (per_shape) limits.budget_s /= static_cast<double>(request.targets.size() + 1);
  if (session.options.per_shape && !per_shape) warn("there is only one shape, so --per-shape changes nothing");

  const Optimizer optimizer = [&](Evaluator& evaluator, const Request& base, const OnProgress& on_progress) {
    return optimize(evaluator, base, selection.kernels, selection.baselines_on(selection.first_device()), limits,
                    rewriting, on_progress);
  };
  OptimizeSummary summary = optimize_once(session, selection, "optimize", request, selection.kernels, optimizer);
  const Optimization& outcome = summary.optimization;
  request.seed = summary.heading.seed;
  append(summary.heading.warnings, selection.warnings);
  if (!selection.generated.empty()) summary.generation = {task.formula, selection.generated};
  if (outcome.winner) {
    write_winner(summary, task, out);
    if (per_shape) optimize_each_shape(session, selection, request, limits, out, summary);
    export_winners(session, request, out, summary);
    write_patch(session, task, out, summary);
  }
  summary.seconds = stopwatch.seconds();
  if (outcome.winner) {
    end_run(session, summary.run, selection.first_device(), as_json(summary));
    summary.page_file = write_page(session, summary.run, out);
    out.write("report.json", as_json(summary));
  }
  session.print(summary, summary.heading.warnings);
  session.store.end_run(summary.run, as_json(summary));
  if (asked_to_wrap_up()) return 130;
  if (outcome.rewrites && !outcome.rewrites->failure.empty()) {
    std::fputs(fmt::format("hone: {}\n", printable(outcome.rewrites->failure)).c_str(), stderr);
    return 3;
  }
  if (outcome.winner) return 0;

  std::vector<Result> rejected = outcome.failed_finalists;
  rejected.push_back(outcome.start.result);
  for (const Leaderboard::Rejections& group : outcome.search.rejected) rejected.push_back(group.first);
  return std::max(exit_status_for(rejected), 1);
}

}  // namespace

Subcommand optimize_command(Options& options) {
  return {.name = "optimize",
          .help = "Find a faster kernel, and write it out",
          .examples = {"hone optimize rmsnorm --out fast", "hone optimize 19_ReLU.py",
                       "hone optimize softmax mine.cu --budget 5m",
                       "hone optimize rmsnorm --shape rows=8,cols=4096 --shape rows=8192,cols=4096 --per-shape",
                       "hone optimize softmax mine.cu --model NAME --rounds 10"},
          .flags =
              joined({judging_flags(options),
                      timing_flags(options),
                      search_flags(options),
                      {text_flag("--out", "DIR", "For the winner and its export (default: hone-out/TASK)", options.out),
                       switch_flag("--per-shape", "Also find a winner for each shape", options.per_shape)},
                      rewrite_flags(options)}),
          .run = run_optimize,
          .vet = [&options](const FlagList& given) { vet_rewrite_flags(options, given); }};
}

}  // namespace hone
