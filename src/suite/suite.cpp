#include "suite/suite.hpp"

#include <list>
#include <nlohmann/json.hpp>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"
#include "base/interrupt.hpp"
#include "evaluator/choices.hpp"
#include "judge/sizes.hpp"
#include "suite/device_turns.hpp"
#include "suite/run_task.hpp"
#include "task/outline.hpp"
#include "task/withheld.hpp"

namespace hone {
namespace {

/// A task begins with about four builds.
std::size_t tasks_built_ahead() { return std::max(1, usable_cores() / 4); }

bool is_at_hand(const SuiteTask& suite_task) {
  return !suite_task.imported.valid() ||
         suite_task.imported.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
}

/// One task's way through the suite. Making it starts its builds, and leaves the device alone.
class QueuedTask {
 public:
  QueuedTask(SuiteTask suite_task, Store& store, const SuiteSettings& settings)
      : suite_task_(std::move(suite_task)), store_(store), settings_(settings), request_(settings.base) {
    if (suite_task_.imported.valid()) suite_task_ = SuiteTask(*suite_task_.imported.get());
    if (suite_task_.problem.empty()) {
      guard([this] { prepare(); });
    } else {
      outcome_ = {.verdict = "bad_task", .reason = suite_task_.problem};
    }
  }

  /// `place` is as in "3 of 28".
  TaskOutcome take(const std::string& place, DeviceTurns* turns = nullptr) && {
    place_ = place;
    if (evaluator_) guard([&] { run(turns); });
    evaluator_.reset();
    describe_task();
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

  bool generates() const {
    return !suite_task_.task->formula_file.empty() && !suite_task_.has_solutions &&
           can_generate_for(backend_named(settings_.device.backend)) &&
           settings_.generates.value_or(suite_task_.candidates.empty());
  }

  void add_generated() {
    const Task& task = *suite_task_.task;
    for (const KernelRef& kernel : load_generated(task, generate_rivals(request_, settings_.device), settings_.cache))
      (kernel->name.starts_with(kGeneratedFolder + "plain") ? suite_task_.plain : suite_task_.candidates)
          .push_back(kernel);
  }

  void prepare() {
    const Task& task = *suite_task_.task;
    narrow_to(settings_.device, suite_task_);
    if (!generates()) fall_back_to_plain(suite_task_);
    if (suite_task_.candidates.empty() && !generates() && !settings_.rewriting) {
      const std::string lack = suite_task_.has_solutions                            ? "solution"
                               : task.formula_file.empty() && task.kernel_reference ? "formula, and no kernel"
                                                                                    : "kernel";
      outcome_ = {.verdict = "missing", .reason = fmt::format("there is no {} for {}", lack, settings_.device.id)};
      return;
    }
    request_.task = suite_task_.task;
    request_.targets = targets_for(task, settings_.device, {}, {"--device"});
    if (settings_.small) request_.targets = {{.shape = small_shape(task, request_.targets.front().shape)}};
    if (generates()) add_generated();
    fall_back_to_plain(suite_task_);
    if (settings_.times_torch_compile)
      append(suite_task_.baselines, pytorch_baselines(task, request_.targets, settings_.cache));

    const std::optional<StoredRun> last = settings_.limits.resume ? store_.resume_run_of(job()) : std::nullopt;
    if (std::optional<TaskOutcome> finished = last ? parse_outcome(store_.summary_of(last->id)) : std::nullopt) {
      outcome_ = *std::move(finished);
      outcome_.resumed = true;
      if (settings_.rewriting) settings_.rewriting->spending->record(last->id, outcome_.rewriting.value().tokens);
      return;
    }
    if (last) request_.seed = last->seed;
    const RunId run = last ? last->id : store_.begin_run("suite", task, settings_.device, request_.seed, job());
    EvaluatorSettings own = settings_.settings_for(task.folder);
    append(own.access.hidden, suite_task_.hidden);
    if (settings_.rewriting) append(own.access.hidden, withheld_files(task, false));
    own.on_progress = on_progress_ = [this, show = own.on_progress](const std::string& text) {
      show(fmt::format("{} ({}): {}", printable(suite_task_.name), place_, text));
    };
    evaluator_.emplace(settings_.device, store_, run, own);
    build_for_suite_task(*evaluator_, request_, suite_task_);
  }

  std::optional<RewriteSettings> rewriting_with(DeviceTurns* turns) {
    if (!settings_.rewriting) return std::nullopt;
    RewriteSettings own = *settings_.rewriting;
    own.in_flight = 1;
    own.on_round = [this](const std::string& line) {
      settings_.rewriting->on_round(printable(suite_task_.name) + ", " + line);
    };
    own.while_idle = [this, turns](const std::function<void()>& wait) { turns->yield(*evaluator_, wait); };
    return own;
  }

  void run(DeviceTurns* turns) {
    const Stopwatch stopwatch;
    run_suite_task(evaluator_.value(), request_, suite_task_, settings_.limits, rewriting_with(turns), on_progress_,
                   outcome_);
    // What Ctrl-C cut short, or the machine failed, is not finished.
    heed_interrupt();
    outcome_.seed = request_.seed;
    outcome_.seconds = stopwatch.seconds();
    describe_task();
    if (outcome_.verdict != "error" && (!outcome_.rewriting || outcome_.rewriting->is_finished))
      store_.end_run(evaluator_->run(), to_text(to_json(outcome_)));
  }

  void describe_task() {
    outcome_.name = suite_task_.name;
    outcome_.path = suite_task_.path;
    if (!suite_task_.task) return;
    outcome_.group = suite_task_.task->group;
    outcome_.types = choices_of(suite_task_.task->types);
  }

  /// All that makes one outcome good for another.
  std::string job() const {
    const SearchLimits& limits = settings_.limits;
    Strings parts = {"suite", suite_task_.name, suite_task_.task->hash, settings_.device.fingerprint,
                     fmt::format("{} {} {} {} {} {}", request_.warm, int{request_.sanitize}, request_.timeout_s,
                                 limits.strategy, limits.budget_s, limits.trials.value_or(0))};
    if (settings_.rewriting) parts.push_back(settings_.rewriter);
    if (request_.own_kernels_only) parts.emplace_back("own kernels only");
    for (const Target& target : request_.targets) parts.push_back(to_string(target.shape));
    for (const std::vector<KernelRef>* kernels :
         {&suite_task_.candidates, &suite_task_.plain, &suite_task_.baselines}) {
      for (const KernelRef& kernel : *kernels) append(parts, {kernel->name, kernel->hash});
    }
    return hash_of(parts);
  }

  SuiteTask suite_task_;
  Store& store_;
  const SuiteSettings& settings_;
  Request request_;
  TaskOutcome outcome_;
  std::string place_;
  OnProgress on_progress_;
  /// Only while there is work for the device.
  std::optional<Evaluator> evaluator_;
};

std::string place_of(std::size_t index, std::size_t count) { return fmt::format("{} of {}", index + 1, count); }

void run_tasks_in_turns(const std::vector<SuiteTask>& suite_tasks, Store& store, const SuiteSettings& settings,
                        const std::function<void(TaskOutcome)>& on_outcome) {
  DeviceTurns turns;
  std::vector<std::function<TaskOutcome()>> jobs;
  for (std::size_t i = 0; i < suite_tasks.size(); ++i) {
    jobs.emplace_back([&, i] {
      heed_interrupt();
      if (suite_tasks[i].imported.valid()) suite_tasks[i].imported.wait();
      const std::lock_guard turn(turns);
      return QueuedTask(suite_tasks[i], store, settings).take(place_of(i, suite_tasks.size()), &turns);
    });
  }
  const JobQueue<TaskOutcome> queue(std::move(jobs),
                                    static_cast<int>(std::min(settings.rewriting->in_flight, suite_tasks.size())));
  for (const std::shared_future<TaskOutcome>& outcome : queue.outcomes) on_outcome(outcome.get());
}

}  // namespace

void run_tasks(std::vector<SuiteTask> suite_tasks, Store& store, const SuiteSettings& settings,
               const std::function<void(TaskOutcome)>& on_outcome) {
  if (settings.rewriting) return run_tasks_in_turns(suite_tasks, store, settings, on_outcome);
  std::list<QueuedTask> queue;
  for (std::size_t done = 0; done < suite_tasks.size(); ++done, queue.pop_front()) {
    heed_interrupt();
    // The device does not wait for an import while it has other work.
    while (queue.size() <= tasks_built_ahead() && done + queue.size() < suite_tasks.size() &&
           (queue.empty() || is_at_hand(suite_tasks[done + queue.size()])))
      queue.emplace_back(std::move(suite_tasks[done + queue.size()]), store, settings);
    on_outcome(std::move(queue.front()).take(place_of(done, suite_tasks.size())));
  }
}

}  // namespace hone
