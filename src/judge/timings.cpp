#include "judge/timings.hpp"

#include "judge/own_kernels.hpp"
#include "measure/drift.hpp"
#include "measure/limit.hpp"
#include "source/symbols.hpp"

namespace hone {

void record_timings(EvaluationContext& context, const Shape& shape, const std::vector<Samples>& times) {
  for (std::size_t i = 0; i < times.size(); ++i) {
    if (times[i].empty()) continue;
    CandidateState& candidate = context.candidates[i];
    Timing& timing = candidate.result.timings.emplace_back(
        Timing{shape, median_interval(times[i]), static_cast<int>(times[i].size())});
    timing.warm = context.request.warm;
    if (context.request.depth != Depth::confirm) continue;
    timing.timeline = candidate.last_timeline;
    timing.library_share = library_share(timing.timeline, candidate.result.ran, candidate.program().kernel());
    for (Timeline::Part& part : timing.timeline.parts) part.name = function_name(part.name);
  }
}

void record_speedups(EvaluationContext& context, const std::vector<std::vector<Samples>>& times) {
  const Result& first = context.candidates.front().result;
  for (std::size_t i = 0; i < context.candidates.size(); ++i) {
    Result& result = context.candidates[i].result;
    if (!result.passed() || !first.passed()) continue;
    std::vector<Comparison> comparisons;
    for (std::size_t target = 0; target < times.size(); ++target) {
      comparisons.push_back({times[target][0], times[target][i], context.request.targets[target].weight});
      result.timings[target].speedup = first.timings[target].time_us.value / result.timings[target].time_us.value;
    }
    result.speedup = {first.kernel, i == 0 ? Interval{1, 1, 1} : speedup_of(comparisons)};
    const bool disturbed = result.was_disturbed();
    if (i > 0 && !context.session.info().is_gpu)
      result.speedup->ratio = widened_for_drift(result.speedup->ratio, comparisons, disturbed);
  }
}

void record_limit(EvaluationContext& context, const Shape& shape, const TimingInputs& timing_inputs) {
  if (context.active().empty()) return;
  context.progress("measuring the hardware's limit");
  const Limit limit = limit_of(*context.request.task, shape, context.request.warm, context.ceilings,
                               context.oracle.mean_sums(timing_inputs.sets));
  bool suspect = false;
  for (CandidateState* candidate : context.active()) {
    Timing& timing = candidate->result.timings.back();
    timing.limit = limit;
    if (limit.ceiling == "launch" || timing.time_us.value > 0.85 * limit.time_us) continue;
    suspect = true;
    candidate->result.notes.push_back(
        {fmt::format("it is well below the limit at {}, so it was checked again on new inputs; are the task's `bytes` "
                     "and `flops` right?",
                     to_string(shape))});
  }
  if (const CaseRef unseen = suspect ? timing_inputs.new_set() : nullptr) context.check({unseen});
}

void record_energy(EvaluationContext& context, const CaseRef& inputs) {
  context.progress("measuring energy");
  KernelBuffers kernel_buffers(context.session, context.oracle, inputs->shape);
  for (CandidateState* candidate : context.active()) {
    Timing& timing = candidate->result.timings.back();
    timing.joules = candidate->joules_per_call(kernel_buffers, inputs, timing.time_us.value);
    if (!timing.joules)
      add_once(candidate->result.notes,
               {fmt::format("its energy could not be measured on {}", context.session.info().id)});
    candidate->release_buffers();
  }
}

}  // namespace hone
