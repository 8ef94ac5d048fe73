// The kinds of input that the judge draws. docs/verdicts.md says what each exposes.
#pragma once

#include <string>
#include <vector>

#include "backend/sweeps/draw.hpp"

namespace hone {

/// How inputs without an `[inputs]` rule are drawn. Those with one get only the pattern, within the rule's domain.
struct Distribution {
  std::string name;
  Fill::Law law = Fill::Law::normal;
  double shift = 0;
  double scale = 1;
  /// Integers are drawn below this, which makes ties and repeats; 0 stands for their whole range.
  double integers_below = 0;
  Pattern pattern = Pattern::none;

  bool is_hard() const { return pattern != Pattern::none; }
};

/// The mildest comes first. Each of the others exposes a shortcut: a skipped clamp, epsilon or subtraction of the
/// maximum, or a variance that cancels.
const std::vector<Distribution>& smooth_distributions();
const Distribution& mildest();

/// One for each pattern. Those that most often expose a bug come first.
const std::vector<Distribution>& hard_distributions();
const Distribution& hard_distribution(Pattern pattern);

/// Gives the rows of each tensor different smooth distributions, so that one set at a costly shape meets them all.
const Distribution& mixture();

/// The distribution with that name, which must exist.
const Distribution& distribution_named(const std::string& name);

}  // namespace hone
