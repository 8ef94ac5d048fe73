// The three depths of an evaluation.
#include <algorithm>

#include "base/hash.hpp"
#include "judge/exam.hpp"
#include "judge/sanitize.hpp"
#include "judge/sizes.hpp"
#include "measure/drift.hpp"
#include "measure/limit.hpp"

namespace hone {
namespace {

/// Of the reference's time: what the battery may take, and what the targets may take beyond their two sets each.
constexpr double kSecondsForBattery = 15;
double seconds_for_target(const Exam& exam) {
  return (exam.site.info().is_gpu ? 0.15 : 1) / static_cast<double>(exam.request.targets.size());
}

const Distribution& mildest() { return distributions().front(); }

/// The others in turn.
const Distribution& harsh(std::size_t turn) { return distributions()[1 + turn % (distributions().size() - 1)]; }

std::vector<const Distribution*> every_distribution() {
  std::vector<const Distribution*> all;
  for (const Distribution& distribution : distributions()) all.push_back(&distribution);
  return all;
}

/// For the small size at that place in its list.
std::vector<const Distribution*> distributions_for(std::size_t place) {
  return place % 4 == 0 ? every_distribution() : std::vector{&mildest(), &harsh(place)};
}

Battery battery_for(const Request& request) {
  return battery_of(*request.task, request.targets.front().shape, derive_seed(request.seed, "battery"));
}

std::vector<Shape> held_out_for(const Request& request) {
  return held_out_shapes(*request.task, request.targets, derive_seed(request.seed, "held out"));
}

/// Kernels with `define` lines need a build for each shape.
void prefetch(Exam& exam, const std::vector<Shape>& shapes) {
  for (Contestant* contestant : exam.field()) {
    if (contestant->program().kernel().definitions.empty()) continue;
    for (const Shape& shape : shapes) contestant->program().prefetch(shape);
  }
}

void check_small_sizes(Exam& exam, const std::vector<Shape>& shapes) {
  prefetch(exam, shapes);
  const double started = exam.oracle.seconds_spent();
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (exam.oracle.seconds_spent() - started > kSecondsForBattery) {
      return exam.note_not_checked(fmt::format("{} of the small sizes, as the reference is slow", shapes.size() - i));
    }
    exam.progress(fmt::format("checking size {} of {}", i + 1, shapes.size()));
    exam.check(shapes[i], distributions_for(i));
  }
}

void record_timings(Exam& exam, const Shape& shape, const std::vector<Samples>& times) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (times[i].empty()) continue;
    exam.contestants[i].result.timings.push_back({shape, median_interval(times[i]), static_cast<int>(times[i].size())});
    exam.contestants[i].result.timings.back().warm = exam.request.warm;
  }
}

/// `times` holds each target's race.
void record_speedups(Exam& exam, const std::vector<std::vector<Samples>>& times) {
  const Result& first = exam.contestants.front().result;
  for (std::size_t i = 0; i < exam.contestants.size(); ++i) {
    Result& result = exam.contestants[i].result;
    if (!result.passed() || !first.passed()) continue;
    std::vector<Comparison> comparisons;
    for (std::size_t target = 0; target < times.size(); ++target) {
      comparisons.push_back({times[target][0], times[target][i], exam.request.targets[target].weight});
      result.timings[target].speedup = first.timings[target].time_us.value / result.timings[target].time_us.value;
    }
    result.speedup = {first.kernel, i == 0 ? Interval{1, 1, 1} : speedup_of(comparisons)};
    const bool disturbed =
        std::ranges::any_of(result.notes, [](const std::string& note) { return note.ends_with(kWhileTimed); });
    if (i > 0 && !exam.site.info().is_gpu)
      result.speedup->ratio = widened_for_drift(result.speedup->ratio, comparisons, disturbed);
  }
}

/// A time well below the limit is no verdict, as the task's counts may be wrong; but it earns one more check.
void record_limit(Exam& exam, const Shape& shape, const Course& course) {
  if (exam.field().empty()) return;
  exam.progress("measuring the hardware's limit");
  const Limit limit = limit_of(*exam.request.task, shape, exam.request.warm, exam.ceilings);
  bool suspect = false;
  for (Contestant* contestant : exam.field()) {
    Timing& timing = contestant->result.timings.back();
    timing.limit = limit;
    if (limit.ceiling == "launch" || timing.time_us.value > 0.85 * limit.time_us) continue;
    suspect = true;
    contestant->result.notes.push_back(
        fmt::format("it is well below the limit at {}, so it was checked again on new inputs; are the task's `bytes` "
                    "and `flops` right?",
                    to_string(shape)));
  }
  if (const CaseRef unseen = suspect ? course.new_set() : nullptr) exam.check({unseen});
}

void record_energy(Exam& exam, const CaseRef& inputs) {
  exam.progress("measuring energy");
  Frame frame(exam.site, exam.oracle, inputs->shape);
  for (Contestant* contestant : exam.field()) {
    Timing& timing = contestant->result.timings.back();
    timing.joules = contestant->joules_per_call(frame, inputs, timing.time_us.value);
    if (!timing.joules)
      add_once(contestant->result.notes, fmt::format("its energy could not be measured on {}", exam.site.info().id));
    contestant->leave_frame();
  }
}

/// A kernel may take its shortcuts only at a target. The mixture always looks for them there, and each distribution
/// alone does as far as the reference's time allows; all of them, if the mixture overflows.
void check_harsh_inputs(Exam& exam, const Shape& shape, double seconds_each) {
  if (exam.field(shape).empty()) return;
  const CaseRef mixed = exam.oracle.case_at(shape, mixture());
  const auto alone =
      static_cast<std::size_t>(mixed->dropped ? 5 : std::min(5.0, seconds_for_target(exam) / seconds_each));
  const std::size_t start = mixed->seed % 5;
  for (std::size_t i = 0; i < alone; ++i) exam.check(shape, {&harsh(start + i)});
  if (!mixed->dropped) exam.check({mixed});
}

void run_sanitizers(Exam& exam, const std::vector<Shape>& shapes) {
  for (Contestant* contestant : exam.field()) {
    std::vector<Shape> accepted = shapes;
    std::erase_if(accepted, [&](const Shape& shape) {
      return contestant->program().excludes(shape) != nullptr || !exam.oracle.knows(shape);
    });
    if (accepted.empty()) accepted = {exam.request.targets.front().shape};
    // A sanitizer sees the most where every axis has several tiles and a ragged end.
    const auto narrowest = [](const Shape& shape) {
      return shape.empty() ? 0 : std::ranges::min(shape, {}, &Size::value).value;
    };
    std::ranges::stable_sort(accepted, std::ranges::greater(), narrowest);
    if (accepted.size() > 2) accepted = {accepted[0], accepted[accepted.size() / 3]};
    exam.progress("running the sanitizer");
    sanitize(*contestant, exam.request.task, accepted, exam.site, exam.oracle, std::max(exam.request.timeout_s, 60.0));
  }
}

void note_coverage(Exam& exam, const char* kind) {
  const Task& task = *exam.request.task;
  exam.note_checked(fmt::format("{} at {} {}{}", count_of(exam.sets_used(), "input set"), exam.shapes_used(), kind,
                                exam.shapes_used() == 1 ? "" : "s"));
  exam.note_checked(task.check       ? "outputs by the task's check function"
                    : task.tolerance ? fmt::format("every element within the task's own tolerance (rtol {}, atol {})",
                                                   task.tolerance->rtol, task.tolerance->atol)
                                     : "every element within a derived tolerance");
  exam.note_checked("guarded buffers, poisoned outputs and unchanged inputs");
  if (!exam.dropped.empty())
    exam.note_not_checked(join(exam.dropped) + " inputs, at sizes where the reference overflows on them");
}

/// The last contestant is on trial, and must not be over 10% slower than a first one.
void race_held_out(Exam& exam, const Shape& shape) {
  Contestant& winner = exam.contestants.back();
  if (!winner.standing() || winner.program().excludes(shape) != nullptr || !exam.oracle.knows(shape)) return;
  if (!exam.oracle.make_room(exam.oracle.bytes_needed(shape, 1)))
    return exam.note_not_checked(to_string(shape) + ", for lack of memory");
  exam.progress("timing the held-out size " + to_string(shape));
  const std::vector<Samples> times =
      exam.time(exam.course_at(shape, 1, 1, 0), {9, 30, 0.6, infinity(), exam.request.timeout_s});
  record_timings(exam, shape, times);
  if (times.size() < 2 || times.front().empty() || times.back().empty()) return;
  const Interval speedup = speedup_of({{times.front(), times.back()}});
  winner.result.timings.back().speedup = speedup.value;
  if (speedup.high >= 1 / 1.1) return;
  winner.reject(
      {Verdict::violation, fmt::format("it takes {:.2f} times as long as {} at the held-out size {}", 1 / speedup.value,
                                       exam.contestants.front().result.kernel, to_string(shape))});
}

void check_giant(Exam& exam) {
  const Task& task = *exam.request.task;
  const std::optional<Shape> shape = giant_shape(task, exam.request.targets.front().shape);
  if (!shape || exam.field(shape).empty() || !exam.oracle.knows(*shape)) return;
  const double needed = exam.oracle.bytes_needed(*shape, 1);
  if (work_at(task, *shape) > 0x1p34)
    return exam.note_not_checked("a tensor past 2^31 elements, which would take too long");
  if (!exam.oracle.runs_on_device() || !exam.oracle.make_room(needed)) {
    return exam.note_not_checked(
        fmt::format("a tensor past 2^31 elements, which needs {} on the reference's device", format_bytes(needed)));
  }
  exam.progress("checking a tensor past 2^31 elements");
  exam.check(*shape, {&mildest()});
  exam.note_checked("a tensor past 2^31 elements");
  exam.oracle.release_memory();
}

}  // namespace

std::vector<Shape> screened_shapes(const Request& request) {
  // A search asks for the same battery thousands of times.
  thread_local std::pair<std::string, std::vector<Shape>> last;
  const std::string key =
      fmt::format("{} {} {}", request.task->hash, to_string(request.targets.front().shape), request.seed);
  if (last.first != key) last = {key, battery_for(request).shapes};
  std::vector<Shape> shapes;
  for (const std::size_t third : {0, 1, 2}) shapes.push_back(last.second[third * last.second.size() / 3]);
  for (const Target& target : request.targets) shapes.push_back(target.shape);
  return shapes;
}

std::vector<Shape> expected_shapes(const Request& request) {
  if (request.depth == Depth::screen) return screened_shapes(request);
  if (request.depth == Depth::gate) return held_out_for(request);
  std::vector<Shape> shapes = battery_for(request).shapes;
  for (const Target& target : request.targets) shapes.push_back(target.shape);
  return shapes;
}

void screen(Exam& exam) {
  const Request& request = exam.request;
  const std::vector<Shape> shapes = screened_shapes(request);
  for (const std::size_t i : {0, 1, 2}) exam.check(shapes[i], {i == 1 ? &harsh(1) : &mildest()});
  for (std::size_t i = 0; i < request.targets.size() && !exam.field().empty(); ++i) {
    const double cutoff_us = request.cutoffs_us.empty() ? infinity() : request.cutoffs_us[i];
    // A run far beyond the cutoff is not worth waiting for, though ending it costs a worker.
    const RaceRules rules{3, 6, 0.3, cutoff_us, std::min(request.timeout_s, 2 + 10e-6 * cutoff_us)};
    record_timings(exam, request.targets[i].shape, exam.time(exam.course_at(request.targets[i].shape, 1, 1, 0), rules));
  }
  note_coverage(exam, "size");
}

void rehearse_confirm(Exam& exam, const std::function<bool()>& has_time) {
  const std::vector<Shape> shapes = battery_for(exam.request).shapes;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    for (const Distribution* distribution : distributions_for(i)) {
      if (!has_time() || exam.field().empty()) return;
      if (!exam.field(shapes[i]).empty() && exam.oracle.knows(shapes[i])) exam.oracle.case_at(shapes[i], *distribution);
    }
  }
}

void confirm(Exam& exam) {
  const Request& request = exam.request;
  // An earlier kernel may have had the same inputs, and host code can find its buffers before they are poisoned.
  exam.site.kernel_arena().wipe_before_reuse();
  const Battery battery = battery_for(request);
  check_small_sizes(exam, battery.shapes);
  for (const std::string& skipped : battery.skipped) exam.note_not_checked(skipped);

  std::vector<std::vector<Samples>> times;
  for (const Target& target : request.targets) {
    if (exam.field().empty()) return;
    exam.progress((request.timed ? "timing " : "checking ") + to_string(target.shape));
    const Course course = exam.course_at(target.shape, 2, 4, seconds_for_target(exam));
    if (&target == request.targets.data())
      exam.warnings = Frame(exam.site, exam.oracle, target.shape).weaknesses(course.sets.front());
    if (request.timed) {
      record_timings(exam, target.shape,
                     times.emplace_back(exam.time(course, {15, 90, 2, infinity(), request.timeout_s})));
      record_limit(exam, target.shape, course);
      if (request.energy) record_energy(exam, course.sets.front());
    } else {
      exam.check(course.sets);
    }
    check_harsh_inputs(exam, target.shape, course.seconds_each());
  }
  note_coverage(exam, "size");
  request.sanitize ? run_sanitizers(exam, battery.shapes)
                   : exam.note_not_checked("races and near misses of a buffer's bounds: add --sanitize");
  if (request.timed) record_speedups(exam, times);
}

void gate(Exam& exam) {
  const Request& request = exam.request;
  const Task& task = *request.task;
  for (const Shape& shape : held_out_neighbours(task, request.targets, derive_seed(request.seed, "neighbours")))
    race_held_out(exam, shape);
  if (exam.contestants.size() > 1) exam.contestants.front().retire();
  check_small_sizes(exam, held_out_for(request));
  check_giant(exam);
  if (exam.shapes_used() == 0) exam.note_not_checked("held-out sizes, as the axes leave none");
  if (exam.shapes_used() > 0) note_coverage(exam, "held-out size");
  run_sanitizers(exam, battery_for(request).shapes);
}

}  // namespace hone
