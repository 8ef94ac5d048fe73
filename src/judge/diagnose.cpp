#include "judge/diagnose.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "judge/explain.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

constexpr double kSecondsToShrink = 2;

/// Nothing if the kernel or the reference cannot take these inputs.
std::optional<Attempt> try_at(Exam& exam, Contestant& contestant, const Shape& shape,
                              const Distribution& distribution) {
  if (!exam.oracle.knows(shape) || contestant.program().excludes(shape) != nullptr) return std::nullopt;
  const CaseRef set = exam.oracle.case_at(shape, distribution);
  if (set->dropped) return std::nullopt;
  Frame frame(exam.site, exam.oracle, shape);
  return contestant.attempt(frame, set, 0, Clocking::none, std::min(exam.request.timeout_s, kSecondsToShrink));
}

/// The size of the errors shows only in many elements, so a failure in few is looked at once more, in more.
std::string rounding_behind(Exam& exam, Contestant& contestant, const Attempt& attempt) {
  if (!attempt.mismatch || attempt.mismatch->element_count >= kFewestForRounding) return attempt.rounding;
  const Task& task = *exam.request.task;
  const Argument& output = *find_named(task.arguments, attempt.mismatch->output);
  for (const Shape& shape : battery_of(task, exam.request.targets.front().shape, 0).shapes) {
    if (element_count(output, task.scope_at(shape)) < 4 * kFewestForRounding) continue;
    if (const std::optional<Attempt> wider = try_at(exam, contestant, shape, distributions().front()))
      return wider->rounding;
  }
  return "";
}

}  // namespace

void reject_with_diagnosis(Exam& exam, Contestant& contestant, Attempt attempt, const Case& inputs) {
  const Verdict verdict = attempt.rejection.value().verdict;
  // A crash on any other device than the host costs a new context each time.
  const bool is_cheap = verdict == Verdict::wrong || verdict == Verdict::violation ||
                        (verdict == Verdict::crash && exam.site.info().is_host());
  if (exam.request.depth == Depth::screen || !is_cheap) return contestant.reject(attempt, inputs);

  const std::string rounding = rounding_behind(exam, contestant, attempt);
  Case smallest{.shape = inputs.shape, .distribution = inputs.distribution};
  const Stopwatch stopwatch;
  const auto fails_too = [&](const Shape& shape) {
    if (stopwatch.seconds() > kSecondsToShrink) return false;
    const std::optional<Attempt> smaller = try_at(exam, contestant, shape, *inputs.distribution);
    if (!smaller || !smaller->rejection || smaller->rejection->verdict != verdict) return false;
    attempt = *smaller;
    smallest.shape = shape;
    return true;
  };
  while (std::ranges::any_of(smaller_shapes(*exam.request.task, smallest.shape), fails_too)) {
  }
  attempt.rounding = rounding;
  contestant.reject(attempt, smallest);
}

}  // namespace hone
