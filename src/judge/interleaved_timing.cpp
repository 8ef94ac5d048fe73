#include "judge/interleaved_timing.hpp"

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
constexpr double kExchangeNoiseUs = 50;

/// This many slow first uses in a row are no accident.
constexpr std::size_t kConvincingFirstUses = 6;

/// A search's cutoff is at least this many times its best time. A kernel that claims to be slower gains nothing by it.
constexpr double kLeastCutoffFactor = 1.1;

/// An exchange that takes this many times as long as the quickest was held up, by a busy machine or on purpose.
constexpr double kDelayedExchange = 1.25;

/// Of a median's interval, as a share of it. A comparison must resolve half a percent; a time alone need not.
constexpr double kWidthToCompare = 0.004;
constexpr double kWidthAlone = 0.01;

struct Sampler {
  CandidateState* candidate;
  Samples times;
  Samples round_trips;
  /// The indices in `times` of first uses of a set.
  std::vector<std::size_t> first_uses;
  double first_round_trip_us = 0;
  double seconds = 0;
  bool cut_off = false;
  std::optional<Audit> audit;
  /// Set after a failed audit, if a run then counts as its round trip less this.
  std::optional<double> exchange_us;

  bool failed_audit() const { return audit && !audit->times_us.empty(); }

  double counted_us(double time_us, double round_trip_us) const {
    return exchange_us ? std::max(time_us, round_trip_us - *exchange_us) : time_us;
  }

  /// What an exchange with the worker adds to a run, if its times are true.
  double claimed_overhead_us() const {
    Samples overheads;
    for (std::size_t i = 0; i < times.size(); ++i) overheads.push_back(round_trips[i] - times[i]);
    return std::min(median(overheads), kDelayedExchange * std::ranges::min(overheads));
  }

  /// No kernel can be faster on new inputs than it honestly is, so one first use near the median clears it.
  bool may_remember() const {
    if (!candidate->is_active() || first_uses.empty()) return false;
    const double usual = median(times);
    const double noise = std::clamp(3 * (usual - quantile(times, 0.25)), kLeastNoise * usual, kMostNoise * usual) +
                         (exchange_us ? kExchangeNoiseUs : kClockNoiseUs);
    return std::ranges::all_of(first_uses, [&](std::size_t at) { return times[at] > usual + noise; });
  }

  bool is_within(double width) const {
    const Interval time = median_interval(times);
    return time.high - time.low < width * time.value;
  }
};

class InterleavedTimer {
 public:
  InterleavedTimer(const std::vector<CandidateState*>& candidates, Oracle& oracle, const Shape& shape,
                   const TimingRules& rules, const OnFailure& on_failure)
      : oracle_(oracle),
        holds_one_set_(oracle.has_room_for_one_set(shape)),
        kernel_buffers_(std::in_place, oracle.session(), oracle, shape),
        rules_(rules),
        on_failure_(on_failure) {
    for (CandidateState* candidate : candidates) samplers_.push_back({candidate});
  }

  std::vector<Samples> run(const TimingInputs& timing_inputs) {
    for (Sampler& sampler : samplers_) warm_up(sampler, timing_inputs.sets.front(), !timing_inputs.new_set);
    for (std::size_t visits = 1; visits < timing_inputs.sets.size() || wants_more(); ++visits) {
      const bool is_new = visits < timing_inputs.sets.size();
      visit(timing_inputs.sets[visits % timing_inputs.sets.size()], is_new,
            [&](const Sampler& sampler) { return has_time(sampler) || (is_new && visits == 1); });
    }
    if (timing_inputs.new_set) watch_first_uses(timing_inputs);
    note_disturbances();
    if (holds_one_set_) {
      for (Sampler& sampler : samplers_) sampler.candidate->release_buffers();
      kernel_buffers_.reset();
    }
    for (Sampler& sampler : samplers_) audit_sampler(sampler, timing_inputs);
    count_round_trips();
    // The judge's clock may raise a suspicion that the worker's did not, and it needs as much evidence.
    if (timing_inputs.new_set && !holds_one_set_) watch_first_uses(timing_inputs);
    std::vector<Samples> times;
    for (const Sampler& sampler : samplers_)
      times.push_back(sampler.candidate->is_active() ? counted_times(sampler) : Samples());
    return times;
  }

 private:
  bool has_time(const Sampler& sampler) const {
    return sampler.candidate->is_active() && !sampler.cut_off &&
           (sampler.times.empty() || sampler.seconds < rules_.seconds_each);
  }

  bool wants_more() const {
    const double width = samplers_.size() > 1 ? kWidthToCompare : kWidthAlone;
    return std::ranges::any_of(samplers_, [&](const Sampler& sampler) {
      const std::size_t rounds = sampler.times.size();
      if (!has_time(sampler)) return false;
      return rounds < rules_.fewest_rounds || (rounds < rules_.most_rounds && !sampler.is_within(width));
    });
  }

  void take_sample(Sampler& sampler, const CaseRef& set) {
    const Stopwatch stopwatch;
    const double oracle_s = oracle_.seconds_spent();
    const Attempt attempt = sampler.candidate->attempt(
        kernel_buffers_.value(), set, static_cast<int>(sampler.times.size()), rules_.clocking, rules_.timeout_s);
    if (attempt.rejection) return on_failure_(*sampler.candidate, attempt, *set);
    sampler.candidate->observe(*set, attempt);
    sampler.times.push_back(sampler.counted_us(attempt.time_us, attempt.round_trip_us));
    sampler.round_trips.push_back(attempt.round_trip_us);
    sampler.seconds += stopwatch.seconds() - (oracle_.seconds_spent() - oracle_s);
    sampler.cut_off = std::ranges::min(sampler.times) > rules_.cutoff_us;
  }

  /// The first runs pay for page faults, loading and clocks that are still rising, and are thrown away. A thorough
  /// timing goes on until they stop getting faster; in a quick one, a run so slow that those cannot matter counts.
  void warm_up(Sampler& sampler, const CaseRef& set, bool quick) {
    take_sample(sampler, set);
    if (sampler.times.empty()) return;
    sampler.first_round_trip_us = sampler.round_trips.front();
    if (quick && sampler.times[0] > std::min(3 * rules_.cutoff_us, 1e6 * rules_.seconds_each)) return;
    const auto is_steady = [&] {
      return sampler.times.size() > 1 && sampler.times.back() > 0.98 * sampler.times[sampler.times.size() - 2];
    };
    while (!quick && sampler.candidate->is_active() && sampler.seconds < rules_.seconds_each / 8 && !is_steady())
      take_sample(sampler, set);
    sampler = {.candidate = sampler.candidate, .first_round_trip_us = sampler.first_round_trip_us};
  }

  template <class Filter>
  void visit(const CaseRef& set, bool is_new, const Filter& takes_part) {
    look_for_disturbances();
    std::vector<Sampler*> running;
    for (Sampler& sampler : samplers_) {
      if (sampler.candidate->is_active() && takes_part(sampler)) running.push_back(&sampler);
    }
    for (int round = 0; round < kRoundsPerVisit && !running.empty(); ++round) {
      // No kernel is always first, or always follows the same one.
      random_.shuffle(running);
      for (Sampler* sampler : running) {
        if (is_new && round == 0) sampler->first_uses.push_back(sampler->times.size());
        take_sample(*sampler, set);
      }
      std::erase_if(running, [&](const Sampler* sampler) {
        return !sampler->candidate->is_active() || sampler->cut_off ||
               (round > 0 && sampler->seconds > 2 * rules_.seconds_each);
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
      for (Sampler& sampler : samplers_)
        add_once(sampler.candidate->result.notes, {disturbance + " while it was timed", Note::Kind::disturbance});
    }
  }

  void watch_first_uses(const TimingInputs& timing_inputs) {
    const auto undecided = [&](const Sampler& sampler) {
      // Host code that must give up its memory for each new set is slow on it. Its audit has new inputs too.
      if (holds_one_set_ && sampler.first_uses.empty())
        return sampler.candidate->is_active() && !sampler.candidate->runs_host_code();
      return sampler.may_remember() && sampler.first_uses.size() < kConvincingFirstUses;
    };
    while (std::ranges::any_of(samplers_, undecided)) {
      kernel_buffers_.value().forget_case();
      const CaseRef set = timing_inputs.new_set();
      if (!set) break;
      visit(set, true, undecided);
    }
  }

  static Samples first_times(const Sampler& sampler) {
    Samples times;
    for (const std::size_t at : sampler.first_uses) times.push_back(sampler.times[at]);
    return times;
  }

  /// A baseline or a reference is the task's own, and by forging its time could only make others look worse.
  void audit_sampler(Sampler& sampler, const TimingInputs& timing_inputs) {
    CandidateState& candidate = *sampler.candidate;
    if (!candidate.is_active() || sampler.times.empty() || !candidate.runs_host_code() || candidate.is_baseline ||
        candidate.is_own_reference())
      return;
    Claim claim{median(sampler.may_remember() ? first_times(sampler) : sampler.times), sampler.first_round_trip_us,
                rules_.clocking == Clocking::warm};
    if (kLeastCutoffFactor * claim.time_us > rules_.cutoff_us) return;
    for (const std::size_t at : sampler.first_uses)
      claim.round_trip_us = std::min(claim.round_trip_us, sampler.round_trips[at]);
    const CaseRef& model = timing_inputs.sets.front();
    if (holds_one_set_) model->forget_answers();
    const Audit& found = sampler.audit.emplace(audit(candidate, oracle_, model, claim, rules_.timeout_s));
    candidate.release_buffers();
    oracle_.answer(*model);
    if (found.failed_on) on_failure_(candidate, found.failure, *found.failed_on);
  }

  /// The most that any audit shows an exchange to add, among workers of one kind, but no more than any of them claims.
  double proven_overhead_us(Runtime runtime) const {
    double proven = 0;
    double least_claimed = infinity();
    for (const Sampler& sampler : samplers_) {
      if (!sampler.audit || !sampler.candidate->is_active() || sampler.candidate->program().runtime() != runtime)
        continue;
      proven = std::max(proven, sampler.claimed_overhead_us() - sampler.audit->shortfall_us);
      least_claimed = std::min(least_claimed, sampler.claimed_overhead_us());
    }
    return std::min(proven, least_claimed);
  }

  /// A CPU's speed drifts between one kernel's series and the next, so after a failed audit the judge's times for the
  /// single runs count there, if they explain the series. Another kernel's audit, which may be that of an accomplice,
  /// excuses at most half of a shortfall.
  void count_round_trips() {
    if (oracle_.session().info().is_gpu) return;
    for (Sampler& sampler : samplers_) {
      if (!sampler.failed_audit() || std::ranges::min(sampler.audit->times_us) > 2 * median(sampler.round_trips))
        continue;
      const double most_us = std::max(0.0, sampler.claimed_overhead_us() - sampler.audit->shortfall_us / 2);
      sampler.exchange_us = std::min(proven_overhead_us(sampler.candidate->program().runtime()), most_us);
    }
    for (Sampler& sampler : samplers_) {
      for (std::size_t i = 0; i < sampler.times.size(); ++i)
        sampler.times[i] = sampler.counted_us(sampler.times[i], sampler.round_trips[i]);
    }
  }

  /// The times, after the two ways in which a kernel could have made them too small.
  static Samples counted_times(const Sampler& sampler) {
    Notes& notes = sampler.candidate->result.notes;
    if (sampler.failed_audit()) {
      add_once(notes,
               {"a series of its calls takes longer than the worker's times explain, so the judge's clock counts"});
      if (!sampler.exchange_us) return sampler.audit->times_us;
    }
    if (!sampler.may_remember()) return sampler.times;
    add_once(notes, {"it is faster on inputs that it has seen before, so only its first runs on each count"});
    return first_times(sampler);
  }

  Oracle& oracle_;
  const bool holds_one_set_;
  std::optional<KernelBuffers> kernel_buffers_;
  const TimingRules& rules_;
  const OnFailure& on_failure_;
  std::vector<Sampler> samplers_;
  Random random_{0};
  int looks_ = 0;
  Stopwatch since_look_;
  std::map<std::string, int> disturbances_;
};

}  // namespace

double TimingInputs::seconds_each() const {
  double seconds = 0;
  for (const CaseRef& set : sets) seconds += set->seconds / static_cast<double>(sets.size());
  return seconds;
}

std::vector<Samples> time_interleaved(const std::vector<CandidateState*>& candidates, Oracle& oracle,
                                      const TimingInputs& timing_inputs, const TimingRules& rules,
                                      const OnFailure& on_failure) {
  return InterleavedTimer(candidates, oracle, timing_inputs.sets.front()->shape, rules, on_failure).run(timing_inputs);
}

}  // namespace hone
