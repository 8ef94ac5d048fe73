#include "suite/run_task.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "kernel/source_text.hpp"
#include "optimize/optimize.hpp"

namespace hone {
namespace {

/// Trials this close to the fastest are confirmed with it, since a screen cannot tell them apart.
constexpr double kCloseFactor = 1.02;
constexpr std::size_t kMostConfirmedAtOnce = 2;
constexpr int kMostConfirms = 3;

/// The plain kernel's screen stands for it unless it is this quick, or this near the best.
constexpr double kQuickPlainUs = 2000;
constexpr double kNearPlainFactor = 3;

/// Beyond this for one run, it is too slow to time.
constexpr double kPlainTimeoutSeconds = 4;

/// A problem's own inputs are drawn on the host, and may take gigabytes.
constexpr double kDrawingSlowdown = 4;

class TaskRun {
 public:
  TaskRun(Evaluator& evaluator, const Request& base, const SuiteTask& suite_task, TaskOutcome& outcome)
      : evaluator_(evaluator), base_(base), suite_task_(suite_task), outcome_(outcome) {}

  void run(const SearchLimits& limits, const std::optional<RewriteSettings>& rewriting, const OnProgress& on_progress) {
    if (rewriting) {
      confirm_with_rewrites(search_before_rewrites(evaluator_, base_, suite_task_.candidates, limits, on_progress),
                            *rewriting, on_progress);
    } else {
      confirm_best(search(evaluator_, base_, suite_task_.candidates, limits, on_progress), on_progress);
    }
    if (!outcome_.best && outcome_.rejected.empty()) {
      outcome_.verdict = "missing";
      outcome_.reason = "the model gave no kernel";
      return;
    }
    if (!outcome_.best) {
      outcome_.best = outcome_.rejected.at(0);
      outcome_.rejected.erase(outcome_.rejected.begin());
    }
    outcome_.verdict = to_string(outcome_.best->verdict);
    outcome_.reason = outcome_.best->reason;
    if (suite_task_.allclose) {
      on_progress("running KernelBench's own test");
      test_allclose();
    }
  }

 private:
  /// Of the same kernel, with the same verdict.
  static bool has_alike(const std::vector<Result>& results, const Result& result) {
    return std::ranges::any_of(
        results, [&](const Result& other) { return other.kernel == result.kernel && other.verdict == result.verdict; });
  }

  double score(const Result& result) const { return score_of(result, base_.targets); }

  /// A rewrite that would have won, but falls at the confirm, gets its repairs.
  void confirm_with_rewrites(const SearchOutcome& tuned, RewriteSettings rewriting, const OnProgress& on_progress) {
    for (const TaskOutcome untouched = outcome_;; outcome_ = untouched) {
      SearchOutcome found = tuned;
      const Rewrites rewrites = rewrite(evaluator_, base_, found, rewriting, on_progress);
      rewriting.budget_s -= rewrites.seconds;
      add_rewrites(rewrites);
      confirm_best(found, on_progress);
      if (!rewrites.ran_its_course() || !reject_rewrites(evaluator_, *base_.task, rewrites.history, outcome_.rejected,
                                                         outcome_.best ? score(*outcome_.best) : infinity()))
        return;
    }
  }

  void confirm_best(const SearchOutcome& found, const OnProgress& on_progress) {
    outcome_.trials = found.count;
    append(outcome_.warnings, found.warnings);
    for (const Trial& trial : found.best) {
      if (!has_alike(outcome_.screens, trial.result)) outcome_.screens.push_back(trial.result);
    }
    waiting_ = found.best;
    std::erase_if(waiting_, [&](const Trial& trial) { return contains(ungated_, trial.kernel->name); });
    if (!waiting_.empty() && !suite_task_.plain.empty()) {
      on_progress("timing the plain kernel");
      screen_plain();
    }
    for (int confirms = 0; confirms < kMostConfirms && !outcome_.best && !waiting_.empty(); ++confirms)
      confirm(next_finalists());
    for (const Leaderboard::Rejections& group : found.rejected) reject(group.first);
  }

  void add_rewrites(const Rewrites& rewrites) {
    outcome_.rewriting = {ended_rounds(rewrites.history).size(), rewrites.tokens, to_string(rewrites.stop),
                          rewrites.ran_its_course()};
    if (!rewrites.failure.empty()) outcome_.warnings.push_back(rewrites.failure);
    for (const Round* round : ended_rounds(rewrites.history)) {
      if (round->result && !round->passed()) reject(*round->result);
      if (round->result) sources_[round->name] = round->source;
      if (round->outcome == Round::Outcome::no_better) ungated_.push_back(round->name);
    }
  }

  std::vector<Result> evaluate(const Request& request) {
    const Evaluation evaluation = evaluator_.submit(request).get();
    for (const std::string& warning : evaluation.warnings) add_once(outcome_.warnings, warning);
    return evaluation.results;
  }

  void screen_plain() {
    Request request = base_;
    request.candidates = {{suite_task_.plain.front()}};
    request.depth = Depth::screen;
    request.timeout_s = outcome_.plain_timeout_s = std::min(base_.timeout_s, kPlainTimeoutSeconds);
    outcome_.plain = evaluate(request).front();
  }

  void test_allclose() {
    const Result& best = outcome_.best.value();
    const Task& task = *base_.task;
    const auto given = std::ranges::find(suite_task_.candidates, best.kernel, &Kernel::name);
    const KernelRef kernel = given != suite_task_.candidates.end()
                                 ? *given
                                 : parse_kernel(task, best.kernel, task.folder / best.kernel, sources_.at(best.kernel));
    Request request = base_;
    request.task = suite_task_.allclose;
    request.candidates = {{kernel, best.params}, {.kernel = request.task->kernel_reference, .is_baseline = true}};
    request.depth = Depth::screen;
    request.with_limit = true;
    request.timeout_s *= kDrawingSlowdown;
    outcome_.allclose = evaluate(request);
  }

  std::vector<Trial> next_finalists() {
    const double slowest = kCloseFactor * score(waiting_.front().result);
    std::vector<Trial> finalists;
    while (!waiting_.empty() && finalists.size() < kMostConfirmedAtOnce && score(waiting_.front().result) <= slowest) {
      finalists.push_back(waiting_.front());
      waiting_.erase(waiting_.begin());
    }
    return finalists;
  }

  void confirm(const std::vector<Trial>& finalists) {
    const bool times_plain =
        outcome_.plain && outcome_.plain->passed() &&
        score(*outcome_.plain) < std::max(kQuickPlainUs, kNearPlainFactor * score(finalists.front().result));
    Request request = base_;
    // No kernel meets inputs that it has seen.
    request.seed = derive_seed(base_.seed, "confirm") >> 11;
    for (const Trial& finalist : finalists) request.candidates.push_back(finalist.candidate());
    if (times_plain) request.candidates.push_back({suite_task_.plain.front()});
    for (const KernelRef& baseline : suite_task_.baselines)
      request.candidates.push_back({.kernel = baseline, .is_baseline = true});
    const std::vector<Result> results = evaluate(request);

    auto next = results.begin();
    for (const Trial& finalist : finalists) take(finalist.kernel, *next++);
    if (times_plain) outcome_.plain = *next++;
    outcome_.baselines.assign(next, results.end());
  }

  void take(const KernelRef& kernel, const Result& confirmed) {
    if (confirmed.passed()) {
      if (outcome_.best && score(confirmed) >= score(*outcome_.best)) return;
      outcome_.best = confirmed;
      if (outcome_.rewriting) outcome_.rewriting->source = source_to_keep(*kernel, base_.task->types, confirmed.params);
      return;
    }
    reject(confirmed);
    // Its other params may well share the fault, so the other kernels go first.
    std::stable_partition(waiting_.begin(), waiting_.end(), [&](const Trial& trial) { return trial.kernel != kernel; });
  }

  void reject(const Result& result) {
    if (!has_alike(outcome_.rejected, result)) outcome_.rejected.push_back(result);
  }

  Evaluator& evaluator_;
  const Request& base_;
  const SuiteTask& suite_task_;
  TaskOutcome& outcome_;
  /// The trials that passed their screen, and have not been confirmed.
  std::vector<Trial> waiting_;
  /// The rewrites that have not been through the gate, and so cannot win.
  Strings ungated_;
  /// Of the rewrites, by name.
  std::map<std::string, std::string> sources_;
};

}  // namespace

void build_for_suite_task(Evaluator& evaluator, const Request& base, const SuiteTask& suite_task) {
  Request request = base;
  for (const std::vector<KernelRef>* kernels : {&suite_task.baselines, &suite_task.candidates, &suite_task.plain}) {
    for (const KernelRef& kernel : *kernels) request.candidates.push_back({kernel});
  }
  evaluator.build_ahead(request, {});
}

void run_suite_task(Evaluator& evaluator, const Request& base, const SuiteTask& suite_task, const SearchLimits& limits,
                    const std::optional<RewriteSettings>& rewriting, const OnProgress& on_progress,
                    TaskOutcome& outcome) {
  TaskRun(evaluator, base, suite_task, outcome).run(limits, rewriting, on_progress);
}

}  // namespace hone
