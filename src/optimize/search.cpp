#include "optimize/search.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <unordered_set>

#include "base/hash.hpp"
#include "base/interrupt.hpp"
#include "base/mailbox.hpp"
#include "optimize/kernel_search.hpp"

namespace hone {
namespace {

/// A trial this many times slower than the best needs no precise time. One run on a CPU says less than one on a GPU.
double cutoff_factor(const DeviceInfo& device) { return device.is_gpu ? 1.1 : 1.5; }

struct Proposal {
  KernelSearch* search;
  Candidate candidate;
};

struct PendingTrial {
  KernelSearch* search;
  std::future<Evaluation> evaluation;
};

class Search {
 public:
  Search(Evaluator& evaluator, Request base, const SearchLimits& limits, const OnProgress& on_progress)
      : evaluator_(evaluator), request_(std::move(base)), limits_(limits), progress_(on_progress) {
    request_.depth = Depth::screen;
    request_.with_limit = stops_by_itself();
  }
  Search(const Search&) = delete;
  ~Search() {
    withdrawal_.request_stop();
    defaults_withdrawal_.request_stop();
  }

  SearchOutcome run(const std::vector<KernelRef>& kernels) {
    for (const KernelRef& kernel : kernels) enter(kernel);
    screen_start();
    const Effort before = evaluator_.effort();
    while (!pending_.empty() || !stop_) {
      while (!(stop_ = stop_ ? stop_ : reason_to_stop()) && pending_.size() < most_in_flight() && submit_next()) {
      }
      if (!stop_ && pending_.empty()) stop_ = reason_for_no_trial();
      if (stop_) withdrawal_.request_stop();
      if (!pending_.empty()) collect();
    }
    const Effort after = evaluator_.effort();
    outcome_.effort = {after.building_s - before.building_s, after.judging_s - before.judging_s};
    outcome_.searching_s = clock_.seconds();
    outcome_.stop = is_complete() ? Stop::complete : stop_.value_or(Stop::complete);
    for (const KernelSearch& search : searches_) outcome_.spaces.push_back(search.report());
    return std::move(outcome_);
  }

 private:
  /// More would only make the strategy choose on older news.
  std::size_t most_in_flight() const { return evaluator_.capacity(); }

  bool stops_by_itself() const { return !limits_.trials && limits_.strategy != "exhaustive"; }
  bool has_trials_left() const {
    return !limits_.trials || outcome_.count + pending_.size() + held_.size() < *limits_.trials;
  }

  void enter(const KernelRef& kernel) {
    if (std::ranges::any_of(searches_,
                            [&](const KernelSearch& search) { return search.kernel()->hash == kernel->hash; }))
      return;
    KernelSearch& search = searches_.emplace_back(kernel, request_, evaluator_.device(), limits_.strategy,
                                                  limits_.trials.value_or(most_in_flight()));
    search.warm_start(evaluator_.store(), evaluator_.run());
    turns_.push_back(&search);
    if (!limits_.resume || !resume(search)) untried_defaults_.push_back(&search);
  }

  /// Returns whether the defaults were among the trials.
  bool resume(KernelSearch& search) {
    bool has_defaults = false;
    std::unordered_set<std::uint64_t> seen;
    evaluator_.store().for_each_screen(evaluator_.run(), search.kernel()->hash, [&](const std::string&, Result result) {
      if (result.verdict == Verdict::error || !seen.insert(derive_seed(0, to_string(result.params))).second) return;
      result.kernel = search.kernel()->name;
      has_defaults = has_defaults || search.is_default(result);
      ++outcome_.resumed;
      record(search, result);
    });
    return has_defaults;
  }

  /// The start's time sets the cutoff for all others, so until it is known they are only built.
  void screen_start() {
    progress_("timing the start");
    while (!untried_defaults_.empty() && (has_trials_left() || (!outcome_.start.kernel && pending_.empty()))) {
      const Proposal proposal{untried_defaults_.front(), untried_defaults_.front()->defaults()};
      untried_defaults_.pop_front();
      proposal.search == &searches_.front() ? submit(proposal, true) : hold(proposal);
    }
    const std::size_t defaults = held_.size();
    while (!pending_.empty() && !limits_.patience && held_.size() < most_in_flight() && has_trials_left()) {
      const std::optional<Proposal> proposal = propose();
      if (!proposal) break;
      hold(*proposal);
    }
    while (!pending_.empty()) collect();
    for (std::size_t i = 0; i < defaults; ++i, held_.pop_front()) submit(held_.front(), true);
    // Ceilings that are not on file take seconds to measure, which are not the search's.
    if (request_.with_limit && !outcome_.best.empty()) learn_limit(evaluator_.limits(request_).get());
    outcome_.starting_s = std::exchange(clock_, BudgetClock(evaluator_)).seconds();
    count_at_start_ = outcome_.count;
  }

  void hold(const Proposal& proposal) {
    request_.candidates = {proposal.candidate};
    evaluator_.build_ahead(request_, withdrawal_.get_token());
    held_.push_back(proposal);
  }

  std::optional<Stop> reason_to_stop() const {
    if (asked_to_wrap_up()) return Stop::interrupted;
    if (clock_.seconds() >= limits_.budget_s) return Stop::budget;
    if (limits_.patience && outcome_.best.empty() && outcome_.count >= *limits_.patience) return Stop::gave_up;
    if (stops_by_itself() && limit_us_ && is_near_limit(best_us_, *limit_us_)) return Stop::near_limit;
    return std::nullopt;
  }

  Stop reason_for_no_trial() {
    if (!has_trials_left()) {
      // Only one more proposal tells whether the trials happened to be the whole space.
      dropped_any_ = dropped_any_ || propose();
      return Stop::trials;
    }
    return std::ranges::all_of(searches_, &KernelSearch::is_exhausted) ? Stop::gave_up : Stop::no_gain;
  }

  bool is_complete() const {
    return !dropped_any_ && held_.empty() && untried_defaults_.empty() &&
           std::ranges::all_of(searches_, &KernelSearch::is_complete);
  }

  /// How many more trials the budget allows each kernel, at the pace so far.
  std::size_t affordable_trials() const {
    if (limits_.strategy != "auto") return 0;
    const double pace = static_cast<double>(outcome_.count - count_at_start_) / clock_.seconds();
    const double trials = pace * (limits_.budget_s - clock_.seconds()) / static_cast<double>(turns_.size());
    return trials > 0 ? static_cast<std::size_t>(std::min(trials, 1e9)) : 0;
  }

  /// From the search whose turn it is, which then goes to the back.
  std::optional<Proposal> propose() {
    for (std::size_t left = turns_.size(); left > 0; --left) {
      KernelSearch* search = turns_.front();
      const bool deserves = !stops_by_itself() || search->deserves_trials(affordable_trials());
      const std::optional<Candidate> candidate = deserves ? search->propose() : std::nullopt;
      turns_.pop_front();
      if (!search->is_exhausted()) turns_.push_back(search);
      if (candidate) return Proposal{search, *candidate};
    }
    return std::nullopt;
  }

  bool submit_next() {
    std::optional<Proposal> proposal;
    if (!held_.empty()) {
      proposal = held_.front();
      held_.pop_front();
    } else if (has_trials_left()) {
      proposal = propose();
    }
    if (proposal) submit(*proposal, false);
    return proposal.has_value();
  }

  void submit(const Proposal& proposal, bool is_default) {
    request_.candidates = {proposal.candidate};
    const std::size_t ticket = tickets_++;
    const std::stop_source& withdrawal = is_default ? defaults_withdrawal_ : withdrawal_;
    pending_[ticket] = {proposal.search, evaluator_.submit(request_, withdrawal.get_token(),
                                                           [ticket, ended = ended_] { ended->post(ticket); })};
  }

  /// Takes one trial that has ended, if there is one soon.
  void collect() {
    heed_interrupt();
    if (asked_to_wrap_up() && limits_.alone) {
      if (outcome_.best.empty()) stop_everything();
      defaults_withdrawal_.request_stop();
    }
    const std::optional<std::size_t> ticket = ended_->take();
    if (!ticket) return;
    PendingTrial trial = std::move(pending_.extract(*ticket).mapped());
    try {
      take(*trial.search, trial.evaluation.get());
    } catch (const Interrupted&) {
      heed_interrupt();
      if (!outcome_.start.kernel) stop_everything();
      dropped_any_ = true;
    }
  }

  void take(KernelSearch& search, const Evaluation& evaluation) {
    const Result& result = evaluation.results.front();
    outcome_.resumed += evaluation.source == Evaluation::Source::store ? 1 : 0;
    outcome_.shared += evaluation.source == Evaluation::Source::twin ? 1 : 0;
    for (const std::string& warning : evaluation.warnings) add_once(outcome_.warnings, warning);
    record(search, result);
    std::vector<Limit> limits;
    for (const Timing& timing : result.timings) {
      if (timing.limit) limits.push_back(*timing.limit);
    }
    if (!limits.empty()) learn_limit(limits);
    progress_(fmt::format("searching: {}{}", count_of(outcome_.count, "trial"),
                          is_finite(best_us_) ? fmt::format(", best {:.1f} us", best_us_) : ""));
  }

  void record(KernelSearch& search, const Result& result) {
    if (&search == &searches_.front() && search.is_default(result)) outcome_.start = {search.kernel(), result};
    outcome_.add({search.kernel(), result}, request_.targets);
    const std::optional<double> score =
        result.passed() ? std::optional(score_of(result, request_.targets)) : std::nullopt;
    search.observe(result.params, score);
    if (!score || *score >= best_us_) return;
    best_us_ = *score;
    request_.cutoffs_us.clear();
    for (const Timing& timing : result.timings)
      request_.cutoffs_us.push_back(cutoff_factor(evaluator_.device()) * timing.time_us.value);
  }

  void learn_limit(const std::vector<Limit>& limits) {
    limit_us_ = limit_score(limits, request_.targets);
    request_.with_limit = false;
  }

  Evaluator& evaluator_;
  Request request_;
  const SearchLimits& limits_;
  const OnProgress& progress_;

  std::list<KernelSearch> searches_;
  std::deque<KernelSearch*> turns_;
  std::deque<KernelSearch*> untried_defaults_;
  /// Being built, but not yet submitted.
  std::deque<Proposal> held_;
  std::map<std::size_t, PendingTrial> pending_;
  std::size_t tickets_ = 0;
  std::shared_ptr<Mailbox<std::size_t>> ended_ = std::make_shared<Mailbox<std::size_t>>();
  std::stop_source withdrawal_;
  std::stop_source defaults_withdrawal_;
  bool dropped_any_ = false;

  double best_us_ = infinity();
  std::optional<double> limit_us_;
  BudgetClock clock_{evaluator_};
  std::size_t count_at_start_ = 0;
  std::optional<Stop> stop_;
  SearchOutcome outcome_;
};

}  // namespace

std::string to_string(Stop stop) {
  constexpr std::array kNames = {"complete",    "trials", "budget", "near_limit", "no_gain", "gave_up",
                                 "interrupted", "rounds", "tokens", "cost",       "no_model"};
  return kNames.at(static_cast<std::size_t>(stop));
}

bool is_near_limit(double time_us, double limit_us) { return time_us <= limit_us / 0.98 && time_us >= 0.85 * limit_us; }

SearchOutcome search(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                     const SearchLimits& limits, const OnProgress& on_progress) {
  return Search(evaluator, base, limits, on_progress).run(kernels);
}

}  // namespace hone
