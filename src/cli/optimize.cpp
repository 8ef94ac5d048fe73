#include <algorithm>

#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "cli/assignment.hpp"
#include "cli/commands.hpp"
#include "cli/stored_runs.hpp"
#include "export/winners.hpp"
#include "optimize/per_shape.hpp"
#include "report/out_folder.hpp"
#include "store/archive.hpp"
#include "task/bake.hpp"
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

std::optional<RewriteSettings> rewriting_of(Session& session) {
  const Options& options = session.options;
  if (!options.rewrites()) return std::nullopt;
  ModelSettings model = options.model;
  model.on_retry = [&session](const std::string& text) {
    session.progress.clear();
    warn(text);
  };
  RewriteSettings settings{.model = open_model(model),
                           .templates = Templates(options.prompts),
                           .forecast = options.forecast,
                           .tokens = options.tokens};
  if (!options.policy.empty()) settings.policy = policy_named(options.policy);
  settings.rounds = options.rounds.value_or(settings.rounds);
  // At least half of the rounds learn from earlier ones.
  settings.in_flight = options.requests.value_or(std::clamp<std::size_t>(settings.rounds / 2, 1, 4));
  settings.budget_s = options.budget_s.value_or(settings.budget_s);
  settings.tuning_s = options.tuning_s.value_or(settings.tuning_s);
  return settings;
}

/// All that makes one search's trials good for another.
std::string job_of(const Request& request, const std::vector<KernelRef>& kernels, const DeviceInfo& device) {
  Strings parts = {request.task->hash, device.fingerprint, request.warm ? "warm" : "cold",
                   std::to_string(request.timeout_s)};
  for (const Target& target : request.targets) parts.push_back(to_string(target.shape));
  for (const KernelRef& kernel : kernels) parts.push_back(kernel->hash);
  return hash_of(parts);
}

/// A resumed run keeps its seed, unless another is given.
RunId begin_or_resume(Session& session, const std::string& command, const std::vector<KernelRef>& kernels,
                      const DeviceInfo& device, Request& request) {
  const std::string own = job_of(request, kernels, device);
  const std::string job = command == "optimize" ? own : hash_of({command, own});
  if (session.options.resume) {
    if (const std::optional<StoredRun> last = session.store.last_run_of(job)) {
      request.seed = session.options.seed.value_or(last->seed);
      return last->id;
    }
    warn("the store has no search of this task, these kernels and shapes on this device; starting one");
  }
  return session.store.begin_run(command, *request.task, device, request.seed, job);
}

void annotate_all(Optimization& outcome, const Assignment& assignment) {
  assignment.annotate(outcome.start.result);
  for (Standings::Rejections& group : outcome.search.rejected) assignment.annotate(group.first);
  for (Result& result : outcome.fallen) assignment.annotate(result);
}

using Optimizer = std::function<Optimization(Evaluator&, const Request&, const OnProgress&)>;

/// One search with its finals, as a run of its own. `command` is what the store calls it.
OptimizeSummary optimize_once(Session& session, const Assignment& assignment, const std::string& command,
                              Request request, const std::vector<KernelRef>& kernels, const Optimizer& optimizer) {
  const Stopwatch stopwatch;
  const DeviceInfo& device = assignment.first_device();
  const RunId run = begin_or_resume(session, command, kernels, device, request);
  EvaluatorSettings settings = session.evaluator_settings(request.task->folder);
  if (session.options.rewrites()) append(settings.access.hidden, withheld_files(*request.task, false));
  OptimizeSummary summary{.heading = {request.task->name, {device}, request.seed}, .run = run};
  Evaluator evaluator(device, session.store, run, settings);
  soften_first_interrupt();
  summary.optimization = optimizer(evaluator, request, settings.on_progress);
  annotate_all(summary.optimization, assignment);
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

void optimize_each_shape(Session& session, const Assignment& assignment, const Request& request,
                         const SearchLimits& limits, const OutFolder& out, OptimizeSummary& summary) {
  const std::vector<KernelRef> kernels = led_by(summary.optimization.winner.value(), assignment.kernels);
  const Optimizer optimizer = [&](Evaluator& evaluator, const Request& base, const OnProgress& on_progress) {
    return specialise(evaluator, base, kernels, summary.optimization.held_out.value(), limits, on_progress);
  };
  for (std::size_t i = 0; i < request.targets.size() && !asked_to_wrap_up(); ++i) {
    Request narrowed = request;
    narrowed.targets = {request.targets[i]};
    OptimizeSummary own = optimize_once(session, assignment, "per-shape", narrowed, kernels, optimizer);
    const std::optional<Trial>& winner = own.optimization.winner;
    own.winner_file = own.optimization.improved
                          ? write_trial(out, fmt::format("shape{}_", i + 1), *request.task, *winner)
                          : summary.winner_file;
    session.store.end_run(own.run, as_json(own));
    summary.per_shape.push_back({request.targets[i].shape, std::move(own)});
  }
}

void export_winners(Session& session, const Request& request, const OutFolder& out, OptimizeSummary& summary) try {
  const DeviceInfo& device = summary.heading.devices.front();
  const auto recheck = [&](const KernelRef& kernel, const std::vector<Target>& targets) {
    Request again = request;
    again.candidates = {{kernel}};
    again.targets = targets;
    again.timed = false;
    Evaluator evaluator(device, session.store, summary.run, session.evaluator_settings(request.task->folder));
    return evaluator.submit(again).get().results.front();
  };
  std::vector<const Optimization*> per_shape;
  for (const ShapeSummary& one : summary.per_shape) per_shape.push_back(&one.summary.optimization);
  const Files files = export_files(shipment_of(request, device, summary.optimization, per_shape, recheck));
  Archive(session.store).keep_files(summary.run, files);
  summary.exported = write_export(files, out.path(), {summary.winner_file});
} catch (const BadInput& error) {
  summary.heading.warnings.push_back(fmt::format("the winner is written, but cannot be exported: {}", error.what()));
}

int run_optimize(Session& session) {
  const Stopwatch stopwatch;
  const Assignment assignment(session);
  const Task& task = *assignment.task;
  const OutFolder out(session.options.out.empty() ? fs::path("hone-out") / task.name : fs::path(session.options.out));
  const std::optional<RewriteSettings> rewriting = rewriting_of(session);
  Request request = assignment.request_on(assignment.first_device());
  SearchLimits limits = limits_of(session.options);
  const bool per_shape = session.options.per_shape && request.targets.size() > 1;
  if (per_shape) limits.budget_s /= static_cast<double>(request.targets.size() + 1);
  if (session.options.per_shape && !per_shape) warn("there is only one shape, so --per-shape changes nothing");

  const Optimizer optimizer = [&](Evaluator& evaluator, const Request& base, const OnProgress& on_progress) {
    return optimize(evaluator, base, assignment.kernels, assignment.baselines_on(assignment.first_device()), limits,
                    rewriting, on_progress);
  };
  OptimizeSummary summary = optimize_once(session, assignment, "optimize", request, assignment.kernels, optimizer);
  const Optimization& outcome = summary.optimization;
  request.seed = summary.heading.seed;
  if (outcome.winner) {
    write_winner(summary, task, out);
    if (per_shape) optimize_each_shape(session, assignment, request, limits, out, summary);
    export_winners(session, request, out, summary);
  }
  summary.seconds = stopwatch.seconds();
  if (outcome.winner) {
    end_run(session, summary.run, assignment.first_device(), as_json(summary));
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

  std::vector<Result> rejected = outcome.fallen;
  rejected.push_back(outcome.start.result);
  for (const Standings::Rejections& group : outcome.search.rejected) rejected.push_back(group.first);
  return std::max(exit_status_for(rejected), 1);
}

}  // namespace

Subcommand optimize_command(Options& options) {
  return {.name = "optimize",
          .help = "Find a faster kernel, and write it out",
          .examples = {"hone optimize rmsnorm --out fast", "hone optimize softmax mine.cu --budget 5m",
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
          .vet = [&options](const FlagList& given) {
            const auto flag = std::ranges::find(given, kRewriteGroup, &Flag::group);
            if (flag != given.end() && !options.rewrites())
              throw BadInput({flag->name}, "rewrites need --model NAME or --proposer COMMAND");
          }};
}

}  // namespace hone
