#include <algorithm>

#include "judge/depths.hpp"
#include "judge/size_checks.hpp"
#include "judge/timings.hpp"

namespace hone {
namespace {

/// Of the reference's time: what one target may take for smooth inputs beyond its first two sets.
double seconds_for_target(const Exam& exam) {
  return (exam.site.info().is_gpu ? 0.15 : 1) / static_cast<double>(exam.request.targets.size());
}

/// A kernel may take its shortcuts only at a target. The mixture always looks for them there, and each distribution
/// alone does as far as the reference's time allows; all of them, if the mixture overflows.
void check_harsh_inputs(Exam& exam, const Shape& shape, double seconds_each) {
  if (exam.field(shape).empty()) return;
  const CaseRef mixed = exam.oracle.case_at(shape, mixture());
  const auto alone =
      static_cast<std::size_t>(mixed->dropped ? 5 : std::min(5.0, seconds_for_target(exam) / seconds_each));
  for (std::size_t i = 0; i < alone; ++i) exam.check(shape, {&harsh(mixed->seed % 5 + i)});
  exam.check(shape, {&mixture()});
  exam.oracle.done_with(shape);
}

/// The first two kinds that apply are always drawn, and the others unless the reference is slow.
void check_hard_inputs(Exam& exam, const Shape& shape) {
  const double seconds = 4 / static_cast<double>(exam.request.targets.size());
  const double started = exam.oracle.seconds_spent();
  int drawn = 0;
  Strings left_out;
  for (const Distribution& distribution : hard_distributions()) {
    if (exam.field(shape).empty() || !exam.oracle.draws(distribution)) continue;
    if (++drawn > 2 && exam.oracle.seconds_spent() - started > seconds) {
      left_out.push_back(distribution.name);
      continue;
    }
    exam.check(shape, {&distribution});
    exam.oracle.done_with(shape);
  }
  if (!left_out.empty())
    exam.note_not_checked(fmt::format("{} inputs at {}, as the reference is slow", join(left_out), to_string(shape)));
}

/// A kernel that only just passed might fail under another seed, so it gets more inputs of the same kind.
void check_close_calls(Exam& exam) {
  constexpr int kFirstOrdinal = 100;
  constexpr int kMostSets = 16;
  constexpr double kSeconds = 2;
  for (Contestant* contestant : exam.field()) {
    const double started = exam.oracle.seconds_spent();
    for (int i = 0; i < kMostSets && exam.oracle.seconds_spent() - started < kSeconds; ++i) {
      const Contestant::Closest closest = contestant->closest;
      if (contestant->is_baseline || !contestant->standing() || closest.share_of_allowed <= kCloseToAllowed) break;
      exam.progress("checking a close call again");
      exam.check(closest.shape, {closest.distribution}, {contestant}, kFirstOrdinal + i);
      exam.oracle.done_with(closest.shape);
    }
  }
}

/// It comes last, since it changes the worker's stream for good.
void check_stream_order(Exam& exam) {
  const Shape& shape = exam.request.targets.front().shape;
  for (Contestant* contestant : exam.field()) {
    if (!exam.site.info().is_gpu || contestant->is_baseline || !contestant->program().kernel().takes_stream()) continue;
    exam.progress("checking the order of work on its stream");
    contestant->delay_inputs();
    const CaseRef set = exam.course_at(shape, 1, 1, 0).sets.front();
    Frame frame(exam.site, exam.oracle, shape);
    // A first call may wait for the device as it loads or allocates, and be right by that.
    for (int turn = 0; turn < 3 && contestant->standing(); ++turn) {
      Attempt attempt = contestant->attempt(frame, set, turn, Clocking::none, exam.request.timeout_s);
      if (!attempt.rejection) continue;
      if (attempt.rejection->verdict == Verdict::wrong)
        attempt.rejection->reason.insert(0, "it does not order all its work on `stream`: on a stream that is busy, ");
      contestant->reject(attempt, *set);
    }
    contestant->leave_frame();
    if (contestant->standing()) contestant->result.checked.emplace_back("the order of its work on `stream`");
  }
}

/// Returns the race's times, or nothing if the request is not timed.
std::vector<Samples> confirm_at(Exam& exam, const Shape& shape) {
  const Request& request = exam.request;
  exam.progress((request.timed ? "timing " : "checking ") + to_string(shape));
  std::vector<Samples> times;
  Course course = exam.course_at(shape, 2, 4, seconds_for_target(exam));
  if (shape == request.targets.front().shape)
    exam.warnings = Frame(exam.site, exam.oracle, shape).weaknesses(course.sets.front());
  if (request.timed) {
    times = exam.time(course, {15, 90, 2, infinity(), request.timeout_s});
    record_timings(exam, shape, times);
    record_limit(exam, shape, course);
    if (request.energy) record_energy(exam, course.sets.front());
  } else {
    exam.check(course.sets);
  }
  check_harsh_inputs(exam, shape, std::exchange(course, {}).seconds_each());
  check_hard_inputs(exam, shape);
  return times;
}

}  // namespace

void rehearse_confirm(Exam& exam, const std::function<bool()>& has_time) {
  const std::vector<Shape> shapes = battery_for(exam.request);
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (const Distribution* distribution : distributions_for(*exam.request.task, shapes[i], i)) {
      if (!has_time() || exam.field().empty()) return;
      if (exam.field(shapes[i]).empty() || !exam.oracle.knows(shapes[i]) || !exam.oracle.draws(*distribution)) continue;
      exam.oracle.case_at(shapes[i], *distribution);
    }
  }
}

void confirm(Exam& exam) {
  const Request& request = exam.request;
  const DeviceInfo& device = exam.site.info();
  const bool is_thorough = request.thorough && device.is_gpu;
  // An earlier kernel may have had the same inputs, and host code can find its buffers before they are poisoned.
  exam.site.kernel_arena().wipe_before_reuse();
  check_small_sizes(exam, small_sizes_for(request));
  std::vector<std::vector<Samples>> times;
  for (const Target& target : request.targets) {
    if (exam.field().empty()) return;
    times.push_back(confirm_at(exam, target.shape));
  }
  check_large_sizes(exam, neighbours_for(request));
  check_large_sizes(exam, large_sizes_for(request, device));
  check_close_calls(exam);
  if (is_thorough) check_largest_sizes(exam);
  check_stream_order(exam);
  note_coverage(exam, "size");

  const bool checks_races = is_thorough && !device.copies;
  if (request.sanitize || checks_races) run_sanitizers(exam, request.sanitize ? "" : "racecheck");
  if (!request.sanitize)
    exam.note_not_checked(
        fmt::format("{}near misses of a buffer's bounds: add --sanitize", checks_races ? "" : "races and "));
  if (request.timed) record_speedups(exam, times);
}

}  // namespace hone
