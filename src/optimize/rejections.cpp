#include "optimize/rejections.hpp"

#include <algorithm>

namespace hone {
namespace {

std::string symptom_of(const Result& result) {
  switch (result.verdict) {
    case Verdict::wrong:
      return fmt::format("its results are wrong{}",
                         result.failure ? " on " + result.failure->distribution + " inputs" : "");
    case Verdict::crash:
      return "it crashes";
    case Verdict::timeout:
      return "it hangs, or is far too slow";
    case Verdict::violation:
      return "it touches memory that is not its own, has a race, or is over 10% slower than the first kernel";
    default:
      return "it cannot be built or launched";
  }
}

bool is_past_32_bits(const Result& result, const Task& task) {
  return result.failure && std::ranges::any_of(task.tensors(), [&](const Argument& tensor) {
           return element_count(tensor, task.scope_at(result.failure->axes)) >= 0x1p31;
         });
}

const char* hint_for(const Result& result, const Task& task) {
  // A wrong index or a lost term is off by thousands of times the allowed error.
  constexpr double kMostFromRounding = 16;
  if (result.verdict == Verdict::wrong && result.errors && result.errors->of_allowed > 1 &&
      result.errors->of_allowed < kMostFromRounding)
    return "They miss the tolerance only narrowly, so look at rounding: long sums, cancellation, and approximations";
  if (is_past_32_bits(result, task)) return "A tensor had over 2^31 elements there, so look for offsets that overflow";
  return "Look at sizes that fill no whole tile, at the ends of each axis, and at what depends on the timed sizes";
}

}  // namespace

void reject(Round& round, Result result) {
  if (result.failure)
    result.reason = replace_all(result.reason, precision_advice(result.failure->passing_precision), "");
  round.outcome = result.verdict == Verdict::error ? Round::Outcome::error : Round::Outcome::rejected;
  round.reason = fmt::format("{}: {}", to_string(result.verdict), result.reason);
  round.result = std::move(result);
}

Result with_size_hidden(const Result& result, const Task& task) {
  return {.kernel = result.kernel,
          .params = result.params,
          .device = result.device,
          .verdict = result.verdict,
          .reason = result.verdict == Verdict::error
                        ? "the machine failed at the gate"
                        : fmt::format("it passed the first checks, but at a size that is held out {}. {}",
                                      symptom_of(result), hint_for(result, task))};
}

}  // namespace hone
