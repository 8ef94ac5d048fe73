// Works out the truth, and the error to allow in each element, from runs of the reference. docs/verdicts.md explains
// each term.
#pragma once

#include "judge/reference.hpp"

namespace hone {

/// What one output should be.
struct Answer {
  /// Named after the output. Floating-point elements are f64.
  Buffer truth;
  /// In f32. It has no block for integers, which must be equal.
  Buffer allowed;
  double mean = 0;

  Bounds bounds() const {
    return {truth.elements(), allowed.block ? reinterpret_cast<float*>(allowed.data()) : nullptr, truth.count};
  }
};

struct Answers {
  std::vector<Answer> outputs;
  /// A result is too large for its output's type or for f32, or none is finite.
  bool overflows = false;
  bool has_non_finite = false;
};

/// All buffers lie on the reference's site.
Answers derive_answers(const Task& task, Reference& reference, const Shape& shape, const Buffers& inputs,
                       std::uint64_t seed, double timeout_s);

}  // namespace hone
