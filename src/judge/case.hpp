#pragma once

#include <map>
#include <memory>

#include "judge/distribution.hpp"
#include "trial/evaluation.hpp"
#include "worker/buffer.hpp"

namespace hone {

/// What one output should be.
struct Answer {
  /// Named after the output, in the type that the reference gave.
  Buffer truth;
  Margin margin;
  /// See `Bounds::derived_terms`. It has no block until they are derived.
  Buffer derived_terms;
  /// Of the finite true values.
  double mean = 0;
  double peak = 0;

  Bounds bounds() const {
    return {truth.elements(), derived_terms.block ? reinterpret_cast<unsigned*>(derived_terms.data()) : nullptr,
            truth.count, margin};
  }
};

/// One set of inputs with its answers, in the private memory of the device under test. The allowed errors start as a
/// lower bound that costs nothing, and are derived in full only for a kernel that needs more.
struct Case {
  Shape shape;
  const Distribution* distribution = nullptr;
  std::uint64_t seed = 0;
  /// The scalars that do not have their stated values.
  Scope scalars;
  /// Inputs from files are not quite as they were stored.
  bool varies_files = false;
  Buffers inputs;

  std::vector<Answer> answers;
  /// The truth comes from a run in f64.
  bool is_wide = false;
  /// Rough terms come from one run, and serve only to pass a kernel that is well within them.
  enum class Terms { none, rough, full } terms = Terms::none;
  int step_rounds = 0;
  /// The reference has no answer for some elements, as where it overflows; or for any, and the set judges nothing.
  bool partial = false;
  bool dropped = false;

  /// The reference's time so far.
  double seconds = 0;
  /// The errors of outputs that were found right, by digest. Most runs repeat one, and need no comparison.
  std::map<Bits, std::optional<Errors>> accepted;

  Pattern pattern() const { return distribution->pattern; }

  void forget_answers() { *this = {shape, distribution, seed, scalars, varies_files, inputs}; }

  double bytes() const {
    std::size_t total = 0;
    for (const Buffer& input : inputs) total += input.size();
    for (const Answer& answer : answers) total += answer.truth.size() + answer.derived_terms.size();
    return static_cast<double>(total);
  }
};

using CaseRef = std::shared_ptr<Case>;

}  // namespace hone
