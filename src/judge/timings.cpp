#include "judge/timings.hpp"

#include <algorithm>

#include "measure/drift.hpp"
#include "measure/limit.hpp"

namespace hone {

void record_timings(Exam& exam, const Shape& shape, const std::vector<Samples>& times) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (times[i].empty()) continue;
    exam.contestants[i].result.timings.push_back({shape, median_interval(times[i]), static_cast<int>(times[i].size())});
    exam.contestants[i].result.timings.back().warm = exam.request.warm;
  }
}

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

}  // namespace hone
