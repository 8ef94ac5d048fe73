#include "judge/in_place.hpp"

namespace hone {
namespace {

std::string describe_placement(const Task& task, const Strings& outputs) {
  Strings pairs;
  for (const std::string& output : outputs)
    pairs.push_back(fmt::format("'{}' is '{}'", output, find_named(task.arguments, output)->may_be));
  return "in place, where " + join(pairs, " and ");
}

void check_placement(EvaluationContext& context, const CaseRef& set, const Strings& outputs) {
  const std::string placement = describe_placement(*context.request.task, outputs);
  KernelBuffers buffers(context.session, context.oracle, set->shape, {.in_place = outputs});
  for (CandidateState* candidate : context.active(set->shape)) {
    if (candidate->is_baseline) continue;
    Attempt attempt = candidate->attempt(buffers, set, 0, Clocking::none, context.request.timeout_s);
    candidate->release_buffers();
    if (attempt.rejection) {
      attempt.rejection->reason.insert(0, placement + ", ");
      candidate->reject(attempt, *set);
    } else {
      add_once(candidate->result.checked, "calls " + placement);
    }
  }
}

}  // namespace

void check_in_place(EvaluationContext& context, const std::vector<Shape>& shapes) {
  std::vector<Strings> placements;
  Strings all;
  for (const Argument& output : context.request.task->arguments) {
    if (!output.may_be.empty()) placements.push_back({all.emplace_back(output.name)});
  }
  if (all.size() > 1) placements.push_back(all);
  for (const Shape& shape : shapes) {
    if (all.empty() || context.active(shape).empty() || !context.oracle.knows(shape)) continue;
    const CaseRef set = context.oracle.case_at(shape, mildest());
    for (const Strings& outputs : set->dropped ? std::vector<Strings>() : placements)
      check_placement(context, set, outputs);
  }
}

}  // namespace hone
