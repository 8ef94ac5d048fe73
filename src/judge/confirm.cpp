#include <algorithm>

#include "judge/depths.hpp"
#include "judge/in_place.hpp"
#include "judge/size_checks.hpp"
#include "judge/timings.hpp"

namespace hone {
namespace {

/// Of the reference's time: what one target may take for smooth inputs beyond its first two sets.
double seconds_for_target(const EvaluationContext& context) {
  return (context.session.info().is_gpu ? 0.15 : 1) / static_cast<double>(context.request.targets.size());
}

/// A kernel may take its shortcuts only at a target. The mixture always looks for them there, and each distribution
/// alone does as far as the reference's time allows; all of them, if the mixture overflows.
void check_harsh_inputs(EvaluationContext& context, const Shape& shape, double seconds_each) {
  if (context.active(shape).empty()) return;
  CaseRef mixed = context.oracle.case_at(shape, mixture());
  const auto alone =
      static_cast<std::size_t>(mixed->dropped ? 5 : std::min(5.0, seconds_for_target(context) / seconds_each));
  const std::uint64_t first = std::exchange(mixed, nullptr)->seed % 5;
  for (std::size_t i = 0; i < alone; ++i) context.check(shape, {&harsh(first + i)});
  context.check(shape, {&mixture()});
  context.oracle.done_with(shape);
}

/// The first two kinds that apply are always drawn, and the others unless the reference is slow.
void check_hard_inputs(EvaluationContext& context, const Shape& shape) {
  const double seconds = 4 / static_cast<double>(context.request.targets.size());
  const double started = context.oracle.seconds_spent();
  int drawn = 0;
  Strings left_out;
  for (const Distribution& distribution : hard_distributions()) {
    if (context.active(shape).empty() || !context.oracle.draws(distribution)) continue;
    if (++drawn > 2 && context.oracle.seconds_spent() - started > seconds) {
      left_out.push_back(distribution.name);
      continue;
    }
    context.check(shape, {&distribution});
    context.oracle.done_with(shape);
  }
  if (!left_out.empty())
    context.note_not_checked(
        fmt::format("{} inputs at {}, as the reference is slow", join(left_out), to_string(shape)));
}

/// A kernel that only just passed might fail under another seed, so it gets more inputs of the same kind.
void check_close_calls(EvaluationContext& context) {
  constexpr int kFirstOrdinal = 100;
  constexpr int kMostSets = 16;
  constexpr double kSeconds = 2;
  for (CandidateState* candidate : context.active()) {
    const double started = context.oracle.seconds_spent();
    for (int i = 0; i < kMostSets && context.oracle.seconds_spent() - started < kSeconds; ++i) {
      const CandidateState::Closest closest = candidate->closest;
      if (candidate->is_baseline || !candidate->is_active() || closest.share_of_allowed <= kCloseToAllowed) break;
      context.progress("checking a close call again");
      context.check(closest.shape, {closest.distribution}, {candidate}, kFirstOrdinal + i);
      context.oracle.done_with(closest.shape);
    }
  }
}

/// It comes last, since it changes the worker's stream for good.
void check_stream_order(EvaluationContext& context) {
  const Shape& shape = context.request.targets.front().shape;
  for (CandidateState* candidate : context.active()) {
    if (!context.session.info().is_gpu || candidate->is_baseline || !candidate->program().kernel().takes_stream())
      continue;
    context.progress("checking the order of work on its stream");
    candidate->delay_inputs();
    const CaseRef set = context.timing_inputs_at(shape, 1, 1, 0).sets.front();
    KernelBuffers kernel_buffers(context.session, context.oracle, shape);
    // A first call may wait for the device as it loads or allocates, and be right by that.
    for (int turn = 0; turn < 3 && candidate->is_active(); ++turn) {
      Attempt attempt = candidate->attempt(kernel_buffers, set, turn, Clocking::none, context.request.timeout_s);
      if (!attempt.rejection) continue;
      if (attempt.rejection->verdict == Verdict::wrong)
        attempt.rejection->reason.insert(0, "it does not order all its work on `stream`: on a stream that is busy, ");
      candidate->reject(attempt, *set);
    }
    candidate->release_buffers();
    if (candidate->is_active()) candidate->result.checked.emplace_back("the order of its work on `stream`");
  }
}

/// Returns the samples, or nothing if the request is not timed.
std::vector<Samples> confirm_at(EvaluationContext& context, const Shape& shape) {
  const Request& request = context.request;
  context.progress((request.timed ? "timing " : "checking ") + to_string(shape));
  std::vector<Samples> times;
  TimingInputs timing_inputs = context.timing_inputs_at(shape, 2, 4, seconds_for_target(context));
  if (shape == request.targets.front().shape)
    context.warnings = KernelBuffers(context.session, context.oracle, shape).weaknesses(timing_inputs.sets.front());
  if (request.timed) {
    times = context.time(timing_inputs, {15, 90, 2, infinity(), request.timeout_s});
    record_timings(context, shape, times);
    record_limit(context, shape, timing_inputs);
    if (request.energy) record_energy(context, timing_inputs.sets.front());
  } else {
    context.check(timing_inputs.sets);
  }
  // At a large target there is no room for more sets beside these.
  const double seconds_each = std::exchange(timing_inputs, {}).seconds_each();
  context.oracle.done_with(shape);
  check_harsh_inputs(context, shape, seconds_each);
  check_hard_inputs(context, shape);
  return times;
}

}  // namespace

void precompute_for_confirm(EvaluationContext& context, const std::function<bool()>& has_time) {
  const std::vector<Shape> shapes = battery_for(context.request);
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (const Distribution* distribution : distributions_for(*context.request.task, shapes[i], i)) {
      if (!has_time() || context.active().empty()) return;
      if (context.active(shapes[i]).empty() || !context.oracle.knows(shapes[i]) || !context.oracle.draws(*distribution))
        continue;
      context.oracle.case_at(shapes[i], *distribution);
    }
  }
}

void confirm(EvaluationContext& context) {
  const Request& request = context.request;
  const DeviceInfo& device = context.session.info();
  const bool is_thorough = request.thorough && device.is_gpu;
  // An earlier kernel may have had the same inputs, and host code can find its buffers before they are poisoned.
  context.session.kernel_arena().wipe_before_reuse();
  check_small_sizes(context, small_sizes_for(request));
  check_in_place(context, battery_for(request));
  std::vector<std::vector<Samples>> times;
  for (const Target& target : request.targets) {
    if (context.active().empty()) return;
    times.push_back(confirm_at(context, target.shape));
    check_in_place(context, {target.shape});
  }
  check_large_sizes(context, neighbours_for(request));
  check_large_sizes(context, large_sizes_for(request, device));
  check_close_calls(context);
  if (is_thorough) check_largest_sizes(context);
  check_stream_order(context);
  note_coverage(context, "size");

  const bool checks_races = is_thorough && !device.copies;
  if (request.sanitize || checks_races) run_sanitizers(context, request.sanitize ? "" : "racecheck");
  if (!request.sanitize)
    context.note_not_checked(
        fmt::format("{}near misses of a buffer's bounds: add --sanitize", checks_races ? "" : "races and "),
        Note::Kind::sanitizer);
  if (request.timed) record_speedups(context, times);
}

}  // namespace hone
