#include "optimize/search.hpp"

#include <algorithm>
#include <cmath>
#include <list>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"
#include "tune/strategy.hpp"

namespace hone {
namespace {

/// A trial this many times slower than the best needs no precise time.
constexpr double kCutoffFactor = 1.5;

/// The search of one kernel's space.
struct Track {
  Track(const KernelRef& kernel, const Request& base, const std::string& strategy_name, int processors)
      : kernel(kernel),
        space(kernel, scopes_of(base, processors)),
        strategy(make_strategy(strategy_name, space, derive_seed(base.seed, kernel->hash))) {
    std::vector<Shape> shapes;
    for (const Target& target : base.targets) shapes.push_back(target.shape);
    try {
      defaults = default_params(*base.task, *kernel, shapes);
    } catch (const BadInput&) {
      // The trial of its defaults reports it.
    }
  }

  static std::vector<Scope> scopes_of(const Request& base, int processors) {
    std::vector<Scope> scopes;
    for (const Target& target : base.targets)
      scopes.emplace_back(base.task->scope_at(target.shape))["SM_COUNT"] = std::int64_t{processors};
    return scopes;
  }

  KernelRef kernel;
  Space space;
  std::unique_ptr<Strategy> strategy;
  std::optional<Params> defaults;
};

struct InFlight {
  Track* track;
  /// Nothing for the defaults.
  std::optional<Point> point;
  std::future<Evaluation> evaluation;
};

class Search {
 public:
  Search(Evaluator& evaluator, Request base, const SearchLimits& limits, const OnProgress& on_progress)
      : evaluator_(evaluator), request_(std::move(base)), limits_(limits), progress_(on_progress) {
    request_.depth = Depth::screen;
  }

  SearchOutcome run(const std::vector<KernelRef>& kernels) {
    for (const KernelRef& kernel : kernels) {
      Track& track = tracks_.emplace_back(kernel, request_, limits_.strategy, evaluator_.device().processors);
      if (has_trials_left()) submit(track, std::nullopt);
      if (track.defaults && incompatibility(*kernel, evaluator_.device()).empty()) turns_.push_back(&track);
    }
    progress_("timing the start");
    collect();
    stopwatch_ = Stopwatch();
    // Enough in flight to keep every core building while the device works.
    const std::size_t depth = 2 * static_cast<std::size_t>(usable_cores());
    while (true) {
      while (in_flight_.size() < depth && has_trials_left() && stopwatch_.seconds() < limits_.budget_s && propose()) {
      }
      if (in_flight_.empty()) break;
      collect();
    }
    outcome_.complete = submitted_ >= kernels.size() && !next_point() &&
                        std::ranges::none_of(tracks_, [](const Track& track) { return track.strategy->gave_up(); });
    return outcome_;
  }

 private:
  bool has_trials_left() const { return !limits_.trials || submitted_ < *limits_.trials; }

  /// From the track whose turn it is, which then goes to the back.
  std::optional<Point> next_point() {
    while (!turns_.empty()) {
      Track* track = turns_.front();
      std::optional<Point> point = track->strategy->propose();
      if (point && track->space.params_of(*point) == track->defaults) continue;
      turns_.pop_front();
      if (!point) continue;
      turns_.push_back(track);
      return point;
    }
    return std::nullopt;
  }

  bool propose() {
    const std::optional<Point> point = next_point();
    if (point) submit(*turns_.back(), point);
    return point.has_value();
  }

  void submit(Track& track, const std::optional<Point>& point) {
    request_.candidates = {{track.kernel, point ? track.space.params_of(*point) : track.defaults}};
    in_flight_.push_back({&track, point, evaluator_.submit(request_)});
    ++submitted_;
  }

  void collect() {
    InFlight done = std::move(in_flight_.front());
    in_flight_.pop_front();
    const Evaluation evaluation = done.evaluation.get();
    const Result& result = evaluation.results.front();
    outcome_.trials.push_back({done.track->kernel, result});
    outcome_.resumed += evaluation.cached ? 1 : 0;
    for (const std::string& warning : evaluation.warnings) add_once(outcome_.warnings, warning);

    const std::optional<double> score =
        result.passed() ? std::optional(score_of(result, request_.targets)) : std::nullopt;
    if (done.point) done.track->strategy->observe(*done.point, score);
    if (score && *score < best_) {
      best_ = *score;
      request_.cutoffs_us.clear();
      for (const Timing& timing : result.timings) request_.cutoffs_us.push_back(kCutoffFactor * timing.time_us.value);
    }
    progress_(fmt::format("searching: {}{}", count_of(outcome_.trials.size(), "trial"),
                          is_finite(best_) ? fmt::format(", best {:.1f} us", best_) : ""));
  }

  Evaluator& evaluator_;
  Request request_;
  const SearchLimits& limits_;
  const OnProgress& progress_;
  std::list<Track> tracks_;
  std::deque<Track*> turns_;
  std::deque<InFlight> in_flight_;
  std::size_t submitted_ = 0;
  double best_ = infinity();
  Stopwatch stopwatch_;
  SearchOutcome outcome_;
};

}  // namespace

double score_of(const Result& result, const std::vector<Target>& targets) {
  double logs = 0;
  double weights = 0;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    logs += targets[i].weight * std::log(result.timings.at(i).time_us.value);
    weights += targets[i].weight;
  }
  return std::exp(logs / weights);
}

SearchOutcome search(Evaluator& evaluator, const Request& base, const std::vector<KernelRef>& kernels,
                     const SearchLimits& limits, const OnProgress& on_progress) {
  return Search(evaluator, base, limits, on_progress).run(kernels);
}

}  // namespace hone
