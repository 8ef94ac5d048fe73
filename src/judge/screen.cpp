#include "judge/depths.hpp"
#include "judge/in_place.hpp"
#include "judge/size_checks.hpp"
#include "judge/timings.hpp"

namespace hone {

std::vector<Shape> screened_shapes(const Request& request) {
  // A search asks for the same battery thousands of times.
  thread_local std::pair<std::string, std::vector<Shape>> last;
  const std::string key =
      fmt::format("{} {} {}", request.task->hash, to_string(request.targets.front().shape), request.seed);
  if (last.first != key) last = {key, battery_for(request)};
  std::vector<Shape> shapes;
  for (const std::size_t third : {0, 1, 2}) shapes.push_back(last.second[third * last.second.size() / 3]);
  for (const Target& target : request.targets) shapes.push_back(target.shape);
  return shapes;
}

void screen(EvaluationContext& context) {
  const Request& request = context.request;
  const std::vector<Shape> shapes = screened_shapes(request);
  for (const std::size_t i : {0, 1, 2}) context.check(shapes[i], {i == 1 ? &harsh(1) : &mildest()});
  check_in_place(context, {shapes[2]});
  for (std::size_t i = 0; i < request.targets.size() && !context.active().empty(); ++i) {
    const double cutoff_us = request.cutoffs_us.empty() ? infinity() : request.cutoffs_us[i];
    // A run far beyond the cutoff is not worth waiting for, though ending it costs a worker.
    const TimingRules rules{3, 6, 0.3, cutoff_us, std::min(request.timeout_s, 2 + 10e-6 * cutoff_us)};
    record_timings(context, request.targets[i].shape,
                   context.time(context.timing_inputs_at(request.targets[i].shape, 1, 1, 0), rules));
  }
  note_coverage(context, "size");
}

}  // namespace hone
