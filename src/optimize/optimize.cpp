#include "optimize/optimize.hpp"

#include <algorithm>

#include "backend/backend.hpp"
#include "backend/bind.hpp"
#include "base/clock.hpp"
#include "base/hash.hpp"
#include "measure/limit.hpp"
#include "optimize/assembler_switches.hpp"
#include "store/rewrite_log.hpp"

namespace hone {
namespace {

constexpr std::size_t kFinalistsPerRound = 4;

/// A finalist is within this factor of the round's best: a screen's time is not wrong by more.
constexpr double kFinalistMargin = 1.25;

/// After this many of a kernel's trials have fallen, the fault is taken to be the kernel's and not its params'.
constexpr int kMostFailuresPerKernel = 12;

class Finals {
 public:
  Finals(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& baselines, SearchOutcome search,
         const Result* start_at_gate = nullptr)
      : evaluator_(evaluator),
        base_(base),
        baselines_(baselines),
        start_at_gate_(start_at_gate),
        outcome_{.search = std::move(search)} {
    outcome_.start = outcome_.search.start;
    outcome_.warnings = outcome_.search.warnings;
    std::ranges::copy_if(outcome_.search.best, std::back_inserter(waiting_), [&](const Trial& trial) {
      return trial.kernel != outcome_.start.kernel || trial.result.params != outcome_.start.result.params;
    });
    const Result& start = outcome_.start.result;
    times_start_ = start.passed() && (score(start) < kSlowestToRetimeUs || waiting_.empty() ||
                                      score(start) < 2 * score(waiting_.front().result));
  }

  Optimization run() && {
    const Stopwatch stopwatch;
    while (!outcome_.winner && (times_start_ || !waiting_.empty()) && run_round()) {
    }
    if (!outcome_.winner && outcome_.start.result.passed()) settle_for_start();
    outcome_.finals_s = stopwatch.seconds();
    return std::move(outcome_);
  }

 private:
  double score(const Result& result) const { return score_of(result, base_.targets); }

  /// Each depth has a seed of its own, so that no kernel meets inputs that it has seen.
  std::vector<Result> evaluate(std::vector<Candidate> candidates, Depth depth) {
    Request request = base_;
    request.candidates = std::move(candidates);
    request.depth = depth;
    request.seed = derive_seed(base_.seed, depth == Depth::gate ? "gate" : "confirm") >> 11;
    const Evaluation evaluation = evaluator_.submit(request).get();
    for (const std::string& warning : evaluation.warnings) add_once(outcome_.warnings, warning);
    return evaluation.results;
  }

  std::vector<Trial> next_finalists() {
    std::vector<Trial> finalists;
    for (; !waiting_.empty() && finalists.size() < kFinalistsPerRound; waiting_.pop_front()) {
      const Trial& next = waiting_.front();
      if (!finalists.empty() && score(next.result) > kFinalistMargin * score(finalists.front().result)) break;
      if (times_start_ && score(next.result) > kFinalistMargin * score(outcome_.start.result)) break;
      if (failures_[next.kernel.get()] < kMostFailuresPerKernel) finalists.push_back(next);
    }
    return finalists;
  }

  void confirm(std::vector<Trial>& finalists) {
    std::vector<Candidate> candidates;
    if (times_start_) candidates.push_back(outcome_.start.candidate());
    for (const Trial& finalist : finalists) candidates.push_back(finalist.candidate());
    for (const KernelRef& baseline : baselines_) candidates.push_back({.kernel = baseline, .is_baseline = true});
    std::vector<Result> results = evaluate(candidates, Depth::confirm);
    if (!times_start_) std::ranges::for_each(results, [&](Result& result) { compare_with_screened_start(result); });

    auto result = results.begin();
    if (times_start_) outcome_.start.result = *result++;
    times_start_ = times_start_ && outcome_.start.result.passed();
    for (Trial& finalist : finalists) finalist.result = *result++;
    outcome_.baselines.assign(result, results.end());
    score_against_baselines(outcome_.start.result, outcome_.baselines);
    for (Trial& finalist : finalists) score_against_baselines(finalist.result, outcome_.baselines);
    outcome_.finalists.clear();
    for (const Trial& finalist : finalists) {
      finalist.result.passed() ? outcome_.finalists.push_back(finalist.result) : reject(finalist, finalist.result);
    }
  }

  /// The start was too slow to time again, so its times from the search stand in, if it has any.
  void compare_with_screened_start(Result& result) const {
    const Result& start = outcome_.start.result;
    const bool comparable = start.passed() && result.passed();
    std::vector<Comparison> comparisons;
    for (std::size_t i = 0; i < result.timings.size(); ++i) {
      Timing& timing = result.timings[i];
      timing.speedup = comparable ? std::optional(start.timings[i].time_us.value / timing.time_us.value) : std::nullopt;
      if (comparable)
        comparisons.push_back({{start.timings[i].time_us.value}, {timing.time_us.value}, base_.targets[i].weight});
    }
    result.speedup = comparable ? std::optional(Speedup{start.kernel, speedup_of(comparisons)}) : std::nullopt;
  }

  /// Returns whether a finalist fell, so that the next ones deserve a round.
  bool run_round() {
    std::vector<Trial> finalists = next_finalists();
    if (finalists.empty() && !times_start_) return false;
    const std::size_t failures_before = outcome_.failed_finalists.size();
    confirm(finalists);
    std::erase_if(finalists, [](const Trial& trial) {
      return !trial.result.passed() || (trial.result.speedup && !is_faster(trial.result.speedup->ratio));
    });
    std::ranges::sort(finalists, {}, [&](const Trial& trial) { return score(trial.result); });
    outcome_.improved = std::ranges::any_of(finalists, [&](const Trial& finalist) {
      return passes_gate(finalist, times_start_ && start_at_gate_ == nullptr);
    });
    return (outcome_.failed_finalists.size() > failures_before || !times_start_) && !waiting_.empty();
  }

  void settle_for_start() {
    if (!times_start_) {
      times_start_ = true;
      std::vector<Trial> none;
      confirm(none);
    }
    if (!outcome_.start.result.passed()) return;
    if (start_at_gate_ != nullptr) {
      decide(outcome_.start, *start_at_gate_);
    } else {
      passes_gate(outcome_.start, false);
    }
  }

  bool passes_gate(const Trial& trial, bool beside_start) {
    std::vector<Candidate> candidates(beside_start ? 1 : 0, outcome_.start.candidate());
    candidates.push_back(trial.candidate());
    return decide(trial, evaluate(candidates, Depth::gate).back());
  }

  bool decide(const Trial& trial, const Result& result) {
    if (result.passed()) {
      outcome_.winner = trial;
      outcome_.held_out = result;
    } else {
      reject(trial, result);
    }
    return result.passed();
  }

  void reject(const Trial& trial, const Result& result) {
    ++failures_[trial.kernel.get()];
    outcome_.failed_finalists.push_back(result);
  }

  Evaluator& evaluator_;
  const Request& base_;
  const std::vector<KernelRef>& baselines_;
  /// Only when specialising.
  const Result* start_at_gate_;
  Optimization outcome_;
  /// The trials that passed their screen, the fastest first.
  std::deque<Trial> waiting_;
  std::map<const Kernel*, int> failures_;
  bool times_start_ = false;
};

/// Passes over the kernels whose `arch` the device lacks, unless all do.
SearchOutcome search_those_that_fit(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                                    const SearchLimits& limits, const OnProgress& on_progress) {
  std::vector<KernelRef> fitting;
  Strings notes;
  for (const KernelRef& kernel : kernels) {
    const std::string obstacle = kernel->architecture ? incompatibility(*kernel, evaluator.device()) : "";
    if (obstacle.empty()) fitting.push_back(kernel);
    if (!obstacle.empty()) notes.push_back(fmt::format("{} is passed over: {}", kernel->name, obstacle));
  }
  SearchOutcome outcome = search(evaluator, base, fitting.empty() ? kernels : fitting, limits, on_progress);
  if (!fitting.empty()) append(outcome.warnings, notes);
  return outcome;
}

}  // namespace

SearchOutcome search_before_rewrites(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                                     SearchLimits limits, const OnProgress& on_progress) {
  const auto is_foreign = [&](const KernelRef& kernel) { return !runs_on(*kernel, evaluator.device().backend); };
  if (std::ranges::all_of(kernels, is_foreign)) {
    const Result none{.verdict = Verdict::unsupported, .reason = "there was no kernel for this device to start from"};
    return {.start = {kernels.empty() ? nullptr : kernels.front(), none}};
  }
  // A run that has come as far as rewrites is done with tuning its start.
  if (!RewriteLog(evaluator.store(), evaluator.run()).rounds().empty()) limits.budget_s = 0;
  return search_those_that_fit(evaluator, base, kernels, limits, on_progress);
}

Optimization optimize(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                      const std::vector<KernelRef>& baselines, const SearchLimits& limits,
                      std::optional<RewriteSettings> rewriting, const OnProgress& on_progress) {
  if (!rewriting) {
    SearchOutcome searched = search_those_that_fit(evaluator, base, kernels, limits, on_progress);
    if (!limits.trials) try_assembler_switches(evaluator, base, searched, on_progress);
    return Finals(evaluator, base, baselines, std::move(searched)).run();
  }
  const SearchOutcome tuned = search_before_rewrites(evaluator, base, kernels, limits, on_progress);
  rewriting->budget_s -= tuned.searching_s;
  for (Optimization earlier;;) {
    SearchOutcome ranked = tuned;
    Rewrites rewrites = rewrite(evaluator, base, ranked, *rewriting, on_progress);
    rewriting->budget_s -= rewrites.seconds;
    Optimization outcome = Finals(evaluator, base, baselines, std::move(ranked)).run();
    const double winner_us = outcome.winner ? score_of(outcome.winner->result, base.targets) : infinity();
    const bool repairs = rewrites.ran_its_course() &&
                         reject_rewrites(evaluator, *base.task, rewrites.history, outcome.failed_finalists, winner_us);
    if (earlier.rewrites) {
      rewrites.resumed = earlier.rewrites->resumed;
      rewrites.seconds += earlier.rewrites->seconds;
      append(outcome.failed_finalists, earlier.failed_finalists);
    }
    outcome.rewrites = std::move(rewrites);
    if (!repairs) return outcome;
    earlier = std::move(outcome);
  }
}

Optimization specialise(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                        const Result& start_at_gate, const SearchLimits& limits, const OnProgress& on_progress) {
  return Finals(evaluator, base, {}, search_those_that_fit(evaluator, base, kernels, limits, on_progress),
                &start_at_gate)
      .run();
}

}  // namespace hone
