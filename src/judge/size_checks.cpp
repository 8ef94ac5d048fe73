#include "judge/size_checks.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "judge/coverage.hpp"
#include "judge/sanitize.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

/// Of the reference's time: what the small sizes may take, and what each list of large ones may after its first two.
constexpr double kSecondsForSmallSizes = 15;
constexpr double kSecondsForLargeSizes = 10;

/// Of `--timeout`: what a kernel's runs at the large sizes may take together. Most kernels are slow where one axis is
/// long and the others short, and that is no fault.
constexpr double kShareOfTimeout = 1.0 / 6;

/// Kernels with `define` lines need a build for each shape.
void prefetch(const std::vector<CandidateState*>& candidates, const std::vector<Shape>& shapes) {
  for (CandidateState* candidate : candidates) {
    if (candidate->program().kernel().definitions.empty()) continue;
    for (const Shape& shape : shapes) candidate->program().prefetch(shape);
  }
}

std::vector<CandidateState*> without_baselines(std::vector<CandidateState*> candidates) {
  std::erase_if(candidates, [](const CandidateState* candidate) { return candidate->is_baseline; });
  return candidates;
}

/// A GPU affords more, and has limits on its grids that only two large axes reach.
CoverBounds moderate_bounds(const Request& request, const DeviceInfo& device) {
  const Shape& target = request.targets.front().shape;
  const auto at_least = [&](double elements, double flops) {
    return SizeBound{std::max(elements, 2 * total_elements(*request.task, target)),
                     std::max(flops, 2 * request.task->flops_at(target))};
  };
  if (device.is_gpu) return {at_least(0x1p27, 0x1p33), at_least(0x1p27, 0x1p33)};
  return {at_least(0x1p25, 0x1p28), at_least(0x1p22, 0x1p27)};
}

std::vector<Shape> covering_within(const Request& request, const CoverBounds& bounds) {
  return covering_shapes(*request.task, request.targets.front().shape, derive_seed(request.seed, "cover"), bounds);
}

void check_giant(EvaluationContext& context) {
  const Task& task = *context.request.task;
  const std::optional<Shape> shape = giant_shape(task, context.request.targets.front().shape);
  if (!shape || !context.oracle.knows(*shape)) return;
  std::vector<CandidateState*> chosen = without_baselines(context.active(shape));
  const double work = work_at(task, *shape);
  std::erase_if(chosen, [&](const CandidateState* candidate) {
    return candidate->seconds_per_work * work > context.request.timeout_s / 2;
  });
  if (chosen.empty() || work > 0x1p34)
    return context.note_not_checked("a tensor past 2^31 elements, which would take too long");
  const double needed = context.oracle.bytes_needed(*shape, 1);
  if (!context.oracle.runs_on_device() || !context.oracle.make_room(needed)) {
    return context.note_not_checked(
        fmt::format("a tensor past 2^31 elements, which needs {} on the reference's device", format_bytes(needed)));
  }
  context.progress("checking a tensor past 2^31 elements");
  context.check(*shape, {&mildest()}, chosen);
  for (CandidateState* candidate : chosen) {
    if (contains(candidate->shapes_passed, *shape))
      candidate->result.checked.emplace_back("a tensor past 2^31 elements");
  }
  context.oracle.release_memory();
}

std::string describe_comparison(const Task& task, CandidateState& candidate) {
  if (task.check) return "outputs by the task's check function";
  const std::string tolerance = task.tolerance ? fmt::format("the task's own tolerance (rtol {}, atol {})",
                                                             task.tolerance->rtol, task.tolerance->atol)
                                               : "a derived tolerance";
  if (!task.kernel_reference) return "every element within " + tolerance;
  if (candidate.is_own_reference()) return "its outputs, compared only with itself";
  return fmt::format("every element within {} of {}", tolerance, task.kernel_reference->name);
}

}  // namespace

std::vector<Shape> battery_for(const Request& request) {
  return battery_of(*request.task, request.targets.front().shape, derive_seed(request.seed, "battery"));
}

std::vector<Shape> small_sizes_for(const Request& request) {
  std::vector<Shape> shapes = battery_for(request);
  append(shapes, empty_shapes(*request.task, request.targets.front().shape));
  return shapes;
}

std::vector<Shape> neighbours_for(const Request& request) {
  std::vector<Shape> shapes;
  for (const Target& target : request.targets) {
    std::vector<Shape> neighbours = neighbours_of(*request.task, target.shape);
    if (neighbours.size() > 2 && work_at(*request.task, target.shape) > kModerateWork) neighbours.resize(2);
    append(shapes, neighbours);
  }
  return shapes;
}

std::vector<Shape> large_sizes_for(const Request& request, const DeviceInfo& device) {
  return covering_within(request, moderate_bounds(request, device));
}

const Distribution& harsh(std::size_t turn) {
  return smooth_distributions()[1 + turn % (smooth_distributions().size() - 1)];
}

std::vector<const Distribution*> distributions_for(const Task& task, const Shape& shape, std::size_t place) {
  constexpr double kMostWorkForAll = 1 << 14;
  constexpr double kMostWorkForFour = 1 << 17;
  const std::vector<Distribution>& hard = hard_distributions();
  const double work = work_at(task, shape);
  const Distribution* first_hard = &hard[2 * (place - place / 4) % hard.size()];
  if (has_empty_tensor(task, shape)) return {&mildest()};
  if (place > 0 && work > kMostWorkForFour)
    return {&mildest(), place % 2 == 0 ? &harsh(place) : &hard[place / 2 % hard.size()]};
  if (place % 4 != 0 || (place > 0 && work > kMostWorkForAll))
    return {&mildest(), &harsh(place), first_hard, first_hard + 1};
  std::vector<const Distribution*> all;
  for (const std::vector<Distribution>* kind : {&smooth_distributions(), &hard}) {
    for (const Distribution& distribution : *kind) all.push_back(&distribution);
  }
  return all;
}

void check_small_sizes(EvaluationContext& context, const std::vector<Shape>& shapes) {
  prefetch(context.active(), shapes);
  const double started = context.oracle.seconds_spent();
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    if (context.oracle.seconds_spent() - started > kSecondsForSmallSizes) {
      return context.note_not_checked(
          fmt::format("{} of the small sizes, as the reference is slow", shapes.size() - i));
    }
    context.progress(fmt::format("checking size {} of {}", i + 1, shapes.size()));
    context.check(shapes[i], distributions_for(*context.request.task, shapes[i], i));
  }
}

void check_large_sizes(EvaluationContext& context, const std::vector<Shape>& shapes) {
  const Task& task = *context.request.task;
  std::map<const CandidateState*, double> deadlines;
  for (const CandidateState* candidate : context.active())
    deadlines[candidate] = candidate->seconds_run + kShareOfTimeout * context.request.timeout_s;
  prefetch(without_baselines(context.active()), shapes);
  const double started = context.oracle.seconds_spent();
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const Shape& shape = shapes[i];
    if (i >= 2 && context.oracle.seconds_spent() - started > kSecondsForLargeSizes)
      return context.note_not_checked(
          fmt::format("{} of the large sizes, as the reference is slow", shapes.size() - i));
    std::vector<CandidateState*> chosen = without_baselines(context.active(shape));
    std::erase_if(chosen, [&](CandidateState* candidate) {
      const bool is_late = candidate->seconds_run > deadlines.at(candidate);
      if (is_late) add_once(candidate->result.not_checked, {"some of the large sizes, as it is slow there"});
      return is_late || candidate->is_own_reference();
    });
    if (chosen.empty() || !context.oracle.make_room(context.oracle.bytes_needed(shape, 1))) continue;
    context.progress(fmt::format("checking large size {} of {}", i + 1, shapes.size()));
    std::vector drawn = {&mildest()};
    if (work_at(task, shape) <= kModerateWork / 8)
      drawn.push_back(&hard_distributions()[i % hard_distributions().size()]);
    const Distribution* sparse = &hard_distribution(Pattern::sparse);
    if (has_long_sums(task, shape) && drawn.back() != sparse) drawn.push_back(sparse);
    for (const Distribution* distribution : drawn) {
      context.check(shape, {distribution}, chosen);
      context.oracle.done_with(shape);
    }
  }
}

void check_largest_sizes(EvaluationContext& context) {
  const Request& request = context.request;
  check_giant(context);
  if (context.session.info().is_gpu && context.oracle.runs_on_device()) {
    const CoverBounds moderate = moderate_bounds(request, context.session.info());
    std::vector<Shape> shapes = covering_within(request, {{0x1p32, 0x1p37}, {0x1p31, 0x1p37}});
    std::erase_if(shapes, [&](const Shape& shape) { return moderate.alone.admits(*request.task, shape); });
    check_large_sizes(context, shapes);
  }
}

void run_sanitizers(EvaluationContext& context, const std::string& only) {
  const std::vector<Shape> shapes = battery_for(context.request);
  for (CandidateState* candidate : only.empty() ? context.active() : without_baselines(context.active())) {
    std::vector<Shape> accepted = shapes;
    std::erase_if(accepted, [&](const Shape& shape) {
      return candidate->program().excludes(shape) != nullptr || !context.oracle.knows(shape);
    });
    if (accepted.empty()) accepted = {context.request.targets.front().shape};
    // A sanitizer sees the most where every axis has several tiles and a ragged end.
    const auto narrowest = [](const Shape& shape) {
      return shape.empty() ? 0 : std::ranges::min(shape, {}, &Size::value).value;
    };
    std::ranges::stable_sort(accepted, std::ranges::greater(), narrowest);
    if (accepted.size() > 2) accepted = {accepted[0], accepted[accepted.size() / 3]};
    context.progress("running the sanitizer");
    // Where a task has only large sizes, a tool may need minutes for one run.
    const Request& request = context.request;
    const bool is_large = work_at(*request.task, accepted.front()) > 8 * kModerateWork && !request.sanitize;
    sanitize(*candidate, request.task, accepted, context.oracle,
             is_large ? kShareOfTimeout * request.timeout_s : std::max(request.timeout_s, 60.0), only);
  }
}

void note_coverage(EvaluationContext& context, const char* kind, const std::vector<Shape>& checked_before) {
  const Task& task = *context.request.task;
  context.note_checked(fmt::format("{} at {} {}{}", count_of(context.sets_used(), "input set"), context.shapes_used(),
                                   kind, context.shapes_used() == 1 ? "" : "s"));
  for (CandidateState* candidate : context.active()) {
    candidate->result.checked.push_back(describe_comparison(task, *candidate));
    std::vector<Shape> shapes = candidate->shapes_passed;
    for (const Shape& shape : checked_before) {
      if (candidate->program().excludes(shape) == nullptr) shapes.push_back(shape);
    }
    for (const std::string& range : unchecked_sizes(task, shapes))
      candidate->result.not_checked.push_back({range, Note::Kind::sizes});
  }
  context.note_checked("guarded buffers, poisoned outputs and unchanged inputs");
  if (context.request.depth == Depth::screen) return context.note_not_checked("hard values, and other scalars");
  for (const std::string& phrase : context.oracle.not_drawn()) context.note_not_checked(phrase);
  if (!context.overflowed.empty())
    context.note_not_checked(
        fmt::format("results that overflow or are undefined, on {} inputs", join(context.overflowed)));
}

}  // namespace hone
