#include "judge/race.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "judge/audit.hpp"
#include "measure/drift.hpp"

namespace hone {
namespace {

/// Consecutive rounds on one set, so that first uses and repeats are spread over the same moments.
constexpr int kRoundsPerVisit = 3;

/// A first use is slow if it exceeds the median by more than the noise. The kernel's own spread says how much that is,
/// but only within these shares, since a kernel can fake a spread.
constexpr double kLeastNoise = 0.03;
constexpr double kMostNoise = 0.1;
constexpr double kClockNoiseUs = 0.2;

/// This many slow first uses in a row are no accident.
constexpr std::size_t kConvincingFirstUses = 6;

/// A search's cutoff is at least this many times its best time. A kernel that claims to be slower gains nothing by it.
constexpr double kLeastCutoffFactor = 1.1;

/// Of a median's interval, as a share of it. A comparison must resolve half a percent; a time alone need not.
constexpr double kWidthToCompare = 0.004;
constexpr double kWidthAlone = 0.01;

struct Lane {
  Contestant* contestant;
  Samples times;
  Samples round_trips;
  /// The indices in `times` of first uses of a set.
  std::vector<std::size_t> first_uses;
  double first_round_trip_us = 0;
  double seconds = 0;
  bool cut_off = false;
  std::optional<Audit> audit;

  /// What an exchange with the worker adds to a run, if its times are true.
  double claimed_overhead_us() const {
    Samples overheads;
    for (std::size_t i = 0; i < times.size(); ++i) overheads.push_back(round_trips[i] - times[i]);
    return median(overheads);
  }

  /// No kernel can be faster on new inputs than it honestly is, so one first use near the median clears it.
  bool may_remember() const {
    if (!contestant->standing() || first_uses.empty()) return false;
    const double usual = median(times);
    const double noise = std::clamp(3 * (usual - quantile(times, 0.25)), kLeastNoise * usual, kMostNoise * usual);
    return std::ranges::all_of(first_uses, [&](std::size_t at) { return times[at] > usual + noise + kClockNoiseUs; });
  }

  bool is_within(double width) const {
    const Interval time = median_interval(times);
    return time.high - time.low < width * time.value;
  }
};

class Race {
 public:
  Race(const std::vector<Contestant*>& contestants, Oracle& oracle, const Shape& shape, const RaceRules& rules,
       const OnFailure& on_failure)
      : oracle_(oracle), frame_(oracle.site(), oracle, shape), rules_(rules), on_failure_(on_failure) {
    for (Contestant* contestant : contestants) lanes_.push_back({contestant});
  }

  std::vector<Samples> run(const Course& course) {
    for (Lane& lane : lanes_) warm_up(lane, course.sets.front(), !course.new_set);
    for (std::size_t visits = 1; visits < course.sets.size() || wants_more(); ++visits) {
      const bool is_new = visits < course.sets.size();
      visit(course.sets[visits % course.sets.size()], is_new,
            [&](const Lane& lane) { return has_time(lane) || (is_new && visits == 1); });
    }
    if (course.new_set) watch_first_uses(course);
    note_disturbances();
    for (Lane& lane : lanes_) audit_lane(lane, course);
    std::vector<Samples> times;
    for (const Lane& lane : lanes_) times.push_back(lane.contestant->standing() ? counted_times(lane) : Samples());
    return times;
  }

 private:
  bool has_time(const Lane& lane) const {
    return lane.contestant->standing() && !lane.cut_off && (lane.times.empty() || lane.seconds < rules_.seconds_each);
  }

  bool wants_more() const {
    const double width = lanes_.size() > 1 ? kWidthToCompare : kWidthAlone;
    return std::ranges::any_of(lanes_, [&](const Lane& lane) {
      const std::size_t rounds = lane.times.size();
      if (!has_time(lane)) return false;
      return rounds < rules_.fewest_rounds || (rounds < rules_.most_rounds && !lane.is_within(width));
    });
  }

  void take_sample(Lane& lane, const CaseRef& set) {
    const Stopwatch stopwatch;
    const double oracle_s = oracle_.seconds_spent();
    const Attempt attempt =
        lane.contestant->attempt(frame_, set, static_cast<int>(lane.times.size()), rules_.clocking, rules_.timeout_s);
    if (attempt.rejection) return on_failure_(*lane.contestant, attempt, *set);
    lane.contestant->observe(*set, attempt);
    lane.times.push_back(attempt.time_us);
    lane.round_trips.push_back(attempt.round_trip_us);
    lane.seconds += stopwatch.seconds() - (oracle_.seconds_spent() - oracle_s);
    lane.cut_off = std::ranges::min(lane.times) > rules_.cutoff_us;
  }

  /// The first runs pay for page faults, loading and clocks that are still rising, and are thrown away. A thorough
  /// race goes on until they stop getting faster; in a quick one, a run so slow that those cannot matter counts.
  void warm_up(Lane& lane, const CaseRef& set, bool quick) {
    take_sample(lane, set);
    if (lane.times.empty()) return;
    lane.first_round_trip_us = lane.round_trips.front();
    if (quick && lane.times[0] > std::min(3 * rules_.cutoff_us, 1e6 * rules_.seconds_each)) return;
    const auto is_steady = [&] {
      return lane.times.size() > 1 && lane.times.back() > 0.98 * lane.times[lane.times.size() - 2];
    };
    while (!quick && lane.contestant->standing() && lane.seconds < rules_.seconds_each / 8 && !is_steady())
      take_sample(lane, set);
    lane = {.contestant = lane.contestant, .first_round_trip_us = lane.first_round_trip_us};
  }

  template <class Filter>
  void visit(const CaseRef& set, bool is_new, const Filter& takes_part) {
    look_for_disturbances();
    std::vector<Lane*> running;
    for (Lane& lane : lanes_) {
      if (lane.contestant->standing() && takes_part(lane)) running.push_back(&lane);
    }
    for (int round = 0; round < kRoundsPerVisit && !running.empty(); ++round) {
      // No kernel is always first, or always follows the same one.
      random_.shuffle(running);
      for (Lane* lane : running) {
        if (is_new && round == 0) lane->first_uses.push_back(lane->times.size());
        take_sample(*lane, set);
      }
      std::erase_if(running, [&](const Lane* lane) {
        return !lane->contestant->standing() || lane->cut_off || (round > 0 && lane->seconds > 2 * rules_.seconds_each);
      });
    }
  }

  /// Asking a driver can take longer than a visit, and its answers change slowly.
  void look_for_disturbances() {
    constexpr double kSecondsBetweenLooks = 0.01;
    if (!rules_.disturbances || (looks_ > 0 && since_look_.seconds() < kSecondsBetweenLooks)) return;
    ++looks_;
    for (const std::string& disturbance : rules_.disturbances()) ++disturbances_[disturbance];
    since_look_ = {};
  }

  /// Samples are flagged, never dropped: a filter could leave none.
  void note_disturbances() {
    for (const auto& [disturbance, seen] : disturbances_) {
      if (2 * seen <= looks_) continue;
      for (Lane& lane : lanes_) add_once(lane.contestant->result.notes, disturbance + kWhileTimed);
    }
  }

  void watch_first_uses(const Course& course) {
    const auto undecided = [](const Lane& lane) {
      return lane.may_remember() && lane.first_uses.size() < kConvincingFirstUses;
    };
    while (std::ranges::any_of(lanes_, undecided)) {
      const CaseRef set = course.new_set();
      if (!set) break;
      visit(set, true, undecided);
    }
  }

  static Samples first_times(const Lane& lane) {
    Samples times;
    for (const std::size_t at : lane.first_uses) times.push_back(lane.times[at]);
    return times;
  }

  /// A baseline is the task's own, and by forging its time could only make others look worse.
  void audit_lane(Lane& lane, const Course& course) {
    Contestant& contestant = *lane.contestant;
    if (!contestant.standing() || lane.times.empty() || !contestant.runs_host_code() || contestant.is_baseline) return;
    Claim claim{median(lane.may_remember() ? first_times(lane) : lane.times), lane.first_round_trip_us,
                rules_.clocking == Clocking::warm};
    if (kLeastCutoffFactor * claim.time_us > rules_.cutoff_us) return;
    for (const std::size_t at : lane.first_uses)
      claim.round_trip_us = std::min(claim.round_trip_us, lane.round_trips[at]);
    const Audit& found = lane.audit.emplace(audit(contestant, oracle_, course.sets.front(), claim, rules_.timeout_s));
    contestant.leave_frame();
    if (found.failed_on) on_failure_(contestant, found.failure, *found.failed_on);
  }

  /// The most that any audit shows an exchange to add, among workers of one kind, but no more than any of them claims.
  double proven_overhead_us(Runtime runtime) const {
    double proven = 0;
    double least_claimed = infinity();
    for (const Lane& lane : lanes_) {
      if (!lane.audit || !lane.contestant->standing() || lane.contestant->program().runtime() != runtime) continue;
      proven = std::max(proven, lane.claimed_overhead_us() - lane.audit->shortfall_us);
      least_claimed = std::min(least_claimed, lane.claimed_overhead_us());
    }
    return std::min(proven, least_claimed);
  }

  /// The times, after the two ways in which a kernel could have made them too small. A CPU's speed drifts between one
  /// kernel's series and the next, so there the judge's times for the race itself count, if they explain the series.
  Samples counted_times(Lane lane) const {
    Strings& notes = lane.contestant->result.notes;
    if (lane.audit && !lane.audit->times_us.empty()) {
      add_once(notes,
               "a series of its calls takes longer than the worker's times explain, so the judge's clock counts");
      const Samples& series = lane.audit->times_us;
      if (oracle_.site().info().is_gpu || std::ranges::min(series) > 2 * median(lane.round_trips)) return series;
      const double overhead_us = proven_overhead_us(lane.contestant->program().runtime());
      for (std::size_t i = 0; i < lane.times.size(); ++i)
        lane.times[i] = std::max(lane.times[i], lane.round_trips[i] - overhead_us);
    }
    if (!lane.may_remember()) return lane.times;
    add_once(notes, "it is faster on inputs that it has seen before, so only its first runs on each count");
    return first_times(lane);
  }

  Oracle& oracle_;
  Frame frame_;
  const RaceRules& rules_;
  const OnFailure& on_failure_;
  std::vector<Lane> lanes_;
  Random random_{0};
  int looks_ = 0;
  Stopwatch since_look_;
  std::map<std::string, int> disturbances_;
};

}  // namespace

double Course::seconds_each() const {
  double seconds = 0;
  for (const CaseRef& set : sets) seconds += set->seconds / static_cast<double>(sets.size());
  return seconds;
}

std::vector<Samples> race(const std::vector<Contestant*>& contestants, Oracle& oracle, const Course& course,
                          const RaceRules& rules, const OnFailure& on_failure) {
  return Race(contestants, oracle, course.sets.front()->shape, rules, on_failure).run(course);
}

}  // namespace hone
