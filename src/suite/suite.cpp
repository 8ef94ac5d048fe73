#include "suite/suite.hpp"

#include <list>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"
#include "base/interrupt.hpp"
#include "evaluator/choices.hpp"
#include "judge/sizes.hpp"
#include "suite/contest.hpp"
#include "task/outline.hpp"

namespace hone {
namespace {

/// A task begins with about four builds.
std::size_t tasks_built_ahead() { return std::max(1, usable_cores() / 4); }

/// One task's way through the suite. Making it starts its builds, and leaves the device alone.
class Turn {
 public:
  Turn(Lineup lineup, Store& store, const SuiteSettings& settings)
      : lineup_(std::move(lineup)), store_(store), settings_(settings), request_(settings.base) {
    narrow_to(settings.device, lineup_);
    if (!lineup_.problem.empty()) {
      outcome_ = {.verdict = "bad_task", .reason = lineup_.problem};
    } else if (lineup_.entrants.empty()) {
      outcome_ = {.verdict = "missing",
                  .reason = fmt::format("there is no {} for {}", lineup_.has_guests ? "solution" : "kernel",
                                        settings.device.id)};
    } else {
      guard([this] { prepare(); });
    }
  }

  /// `place` is as in "3 of 28".
  TaskOutcome take(const std::string& place) && {
    place_ = place;
    if (evaluator_) guard([this] { contest(); });
    evaluator_.reset();
    introduce();
    return std::move(outcome_);
  }

 private:
  void guard(const std::function<void()>& work) {
    try {
      work();
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      const bool is_bad_task = dynamic_cast<const BadInput*>(&error) != nullptr;
      outcome_ = {.verdict = is_bad_task ? "bad_task" : "error", .reason = printable(error.what())};
      evaluator_.reset();
    }
  }

  void prepare() {
    const Task& task = *lineup_.task;
    request_.task = lineup_.task;
    request_.targets = targets_for(task, settings_.device, {}, {"--device"});
    if (settings_.small) request_.targets = {{.shape = small_shape(task, request_.targets.front().shape)}};

    const std::optional<StoredRun> last = settings_.limits.resume ? store_.last_run_of(job()) : std::nullopt;
    if (std::optional<TaskOutcome> finished = last ? parse_outcome(store_.summary_of(last->id)) : std::nullopt) {
      outcome_ = *std::move(finished);
      outcome_.resumed = true;
      return;
    }
    if (last) request_.seed = last->seed;
    const RunId run = last ? last->id : store_.begin_run("suite", task, settings_.device, request_.seed, job());
    EvaluatorSettings own = settings_.settings_for(task.folder);
    append(own.access.hidden, lineup_.hidden);
    own.on_progress = on_progress_ = [this, show = own.on_progress](const std::string& text) {
      show(fmt::format("{} ({}): {}", printable(lineup_.name), place_, text));
    };
    evaluator_.emplace(settings_.device, store_, run, own);
    build_for_contest(*evaluator_, request_, lineup_);
  }

  void contest() {
    const Stopwatch stopwatch;
    hold_contest(evaluator_.value(), request_, lineup_, settings_.limits, on_progress_, outcome_);
    // What Ctrl-C cut short, or the machine failed, is not finished.
    heed_interrupt();
    outcome_.seed = request_.seed;
    outcome_.seconds = stopwatch.seconds();
    introduce();
    if (outcome_.verdict != "error") store_.end_run(evaluator_->run(), to_text(to_json(outcome_)));
  }

  void introduce() {
    outcome_.name = lineup_.name;
    outcome_.path = lineup_.path;
    if (!lineup_.task) return;
    outcome_.group = lineup_.task->group;
    outcome_.types = choices_of(lineup_.task->types);
  }

  /// All that makes one outcome good for another.
  std::string job() const {
    const SearchLimits& limits = settings_.limits;
    Strings parts = {"suite", lineup_.name, lineup_.task->hash, settings_.device.fingerprint,
                     fmt::format("{} {} {} {} {} {}", request_.warm, int{request_.sanitize}, request_.timeout_s,
                                 limits.strategy, limits.budget_s, limits.trials.value_or(0))};
    if (request_.own_kernels_only) parts.emplace_back("own kernels only");
    for (const Target& target : request_.targets) parts.push_back(to_string(target.shape));
    for (const std::vector<KernelRef>* kernels : {&lineup_.entrants, &lineup_.plain, &lineup_.baselines}) {
      for (const KernelRef& kernel : *kernels) append(parts, {kernel->name, kernel->hash});
    }
    return hash_of(parts);
  }

  Lineup lineup_;
  Store& store_;
  const SuiteSettings& settings_;
  Request request_;
  TaskOutcome outcome_;
  std::string place_;
  OnProgress on_progress_;
  /// Only while there is work for the device.
  std::optional<Evaluator> evaluator_;
};

}  // namespace

void run_tasks(std::vector<Lineup> lineups, Store& store, const SuiteSettings& settings,
               const std::function<void(TaskOutcome)>& on_outcome) {
  std::list<Turn> turns;
  for (std::size_t done = 0; done < lineups.size(); ++done, turns.pop_front()) {
    heed_interrupt();
    while (turns.size() <= tasks_built_ahead() && done + turns.size() < lineups.size())
      turns.emplace_back(std::move(lineups[done + turns.size()]), store, settings);
    on_outcome(std::move(turns.front()).take(fmt::format("{} of {}", done + 1, lineups.size())));
  }
}

}  // namespace hone
