// Timing several kernels against each other at one shape. Every run is checked.
#pragma once

#include <functional>

#include "judge/contestant.hpp"
#include "measure/statistics.hpp"

namespace hone {

struct RaceRules {
  std::size_t fewest_rounds;
  std::size_t most_rounds;
  /// A kernel drops out of the rounds when its runs, checks included, have taken this long.
  double seconds_each;
  /// A kernel that is slower than this drops out at once.
  double cutoff_us;
  double timeout_s;
  Clocking clocking = Clocking::cold;
  /// Says what is disturbing the device, if that is to be noted.
  std::function<Strings()> disturbances;
};

/// The inputs for a race. The first set warms the kernels up.
struct Course {
  std::vector<CaseRef> sets;
  /// Makes a set that no kernel has seen, or returns null. Empty if first uses need no watching.
  std::function<CaseRef()> new_set;

  /// What making a set took, on average.
  double seconds_each() const;
};

/// Called with the run that failed.
using OnFailure = std::function<void(Contestant&, const Attempt&, const Case&)>;

/// Returns each contestant's times, in microseconds; samples with the same index come from the same round.
std::vector<Samples> race(const std::vector<Contestant*>& contestants, Oracle& oracle, const Course& course,
                          const RaceRules& rules, const OnFailure& on_failure);

}  // namespace hone
