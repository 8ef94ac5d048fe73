// Judges outputs by a case's answers.
#pragma once

#include "judge/oracle.hpp"

namespace hone {

/// A kernel whose error passes this share of what is allowed might fail on other inputs of the same kind.
inline constexpr double kCloseToAllowed = 0.6;

/// What the judge finds in the buffers after a run.
struct Finding {
  std::optional<Rejection> rejection;
  std::optional<Mismatch> mismatch;
  std::optional<Errors> errors;
  /// See `describe_rounding`.
  std::string rounding;
  /// Equal for equal outputs.
  Bits digest = 0;
};

/// Has the oracle complete the allowed errors as far as these outputs need. Before the run, each of their bytes held
/// `poison`.
Finding judge_outputs(Oracle& oracle, Case& set, const Buffers& outputs, std::uint8_t poison);

/// Judges one output by the allowed errors as they stand.
Finding compare_output(Oracle& oracle, const Case& set, const Buffer& output, std::uint8_t poison);

/// Whether a difference on these inputs is only a note. Most good kernels differ from their reference on NaN.
bool is_advisory(const Task& task, const Distribution& distribution);

const Answer& answer_for(const Case& set, const Buffer& output);

/// `times` bytes of that value.
inline Bits repeated(std::uint8_t byte, int times) { return 0x0101010101010101ULL * byte >> (64 - 8 * times); }

}  // namespace hone
