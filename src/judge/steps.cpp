#include "judge/steps.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/domain.hpp"
#include "judge/tolerance.hpp"
#include "task/scalars.hpp"

namespace hone {
namespace {

/// As large as the errors of a right kernel's sums, and large enough for the reference's types to resolve.
double share_to_move(const Reference& reference, const Case& set) {
  const Task& task = reference.task();
  double length = 1;
  for (const Answer& answer : set.answers) length = std::max(length, longest_sum(task, set, answer));
  const double resolvable = set.is_wide || reference.is_portable() ? 0 : 4 * coarsest_roundoff(set.inputs);
  return std::max({2 * roundings_in_sum(length) * summing_roundoff(task), 4 * task.roundoff, resolvable});
}

/// Every fourth round moves all values the same way, which finds most steps at once. Ties must stay ties, so among
/// them the move is a function of the value alone, and the same for all inputs.
Perturbation perturbation_in(const Case& set, double share, const std::string& input) {
  const bool keeps_ties = set.pattern() == Pattern::ties;
  const std::uint64_t seed = derive_seed(set.seed, fmt::format("step {} {}", set.step_rounds, keeps_ties ? "" : input));
  if (set.step_rounds % 4 == 0) return {.common = seed % 2 == 0 ? share : -share};
  return {.by_value = share, .by_place = keeps_ties ? 0 : share / 2, .seed = seed};
}

Variation variation_of(const Reference& reference, const Case& set, bool reversed) {
  const Task& task = reference.task();
  const Scope scope = task.scope_at(set.shape, set.scalars);
  const double share = share_to_move(reference, set);
  const auto directed = [&](const Perturbation& forward) { return reversed ? forward.reversed() : forward; };
  Variation variation;
  for (const Buffer& input : set.inputs) {
    if (!is_floating(input.type)) continue;
    Perturbation perturbation = perturbation_in(set, share, input.name);
    perturbation.type = input.type == Type::f64 ? Type::f64 : Type::f32;
    const InputRule* rule = rule_at(task.input_rules, input.name, set.shape);
    double ordinary = 1;
    if (rule != nullptr) {
      const Tally survey = reference.judged().device().sweep(Survey{input.elements(), infinity()}, input.count);
      ordinary = std::min(ordinary, survey.peak);
    }
    if (set.pattern() != Pattern::ties)
      perturbation.least = roundings_in_sum(0) * summing_roundoff(task) * ordinary / share;
    if (rule != nullptr && rule->kind == InputRule::Kind::uniform) {
      const Domain domain = domain_of(*rule, input.type, scope);
      perturbation.low = domain.low;
      perturbation.high = std::max(domain.low, domain.high - ulp(perturbation.type, domain.high));
    }
    variation.perturbations[input.name] = directed(perturbation);
  }
  // Elements that equal a scalar must go on doing so. A reference with `define` lines would need a build for each run.
  if (set.pattern() != Pattern::ties || (task.kernel_reference && !task.kernel_reference->definitions.empty()))
    return variation;
  for (const std::string& name : free_scalars(task)) {
    Perturbation perturbation = directed(perturbation_in(set, share, name));
    perturbation.type = find_named(task.arguments, name)->type;
    variation.scalars[name] = perturbation(to_real(scope.at(name)));
  }
  return variation;
}

/// Whether a run in f32 differs from one in f64 only by its roundings, and those count.
bool samples_rounding(const Reference& reference, const Case& set) {
  const Task& task = reference.task();
  const auto is_f32 = [&](const Argument& tensor) {
    return !is_floating(tensor.type) || reference.type_of(tensor, false) == Type::f32;
  };
  return set.is_wide && task.precision == "f32" && !task.tolerance && std::ranges::all_of(task.tensors(), is_f32) &&
         std::ranges::count(set.inputs, Type::f64, &Buffer::type) == 0;
}

}  // namespace

void add_step_round(Reference& reference, Case& set) {
  DeviceSession& session = reference.judged();
  std::vector<Variation> variations = {variation_of(reference, set, false), variation_of(reference, set, true)};
  const bool has_f32_run = samples_rounding(reference, set);
  if (has_f32_run) variations.emplace_back(variations.front()).narrow = true;
  Reference::Runs runs(reference, set, variations);
  const auto kept = [&](const Buffers& outputs) {
    Buffers copies;
    for (const Buffer& output : outputs)
      convert(session.device(), output,
              copies.emplace_back(session.private_arena().allocate(output.name, output.type, output.count)));
    return copies;
  };
  const Buffers ups = kept(runs.next());
  const Buffers downs = has_f32_run ? kept(runs.next()) : runs.next();
  const Buffers rounded_ups = has_f32_run ? runs.next() : Buffers();
  // Neighbours in a constant row are alike, so their sensitivities say no more than one of them does.
  const double slope_share = set.distribution->is_hard() ? 1.0 / 8 : 0;
  for (std::size_t i = 0; i < set.answers.size(); ++i) {
    const Answer& answer = set.answers[i];
    const double threshold = !is_floating(answer.margin.type) ? 0
                             : !set.is_wide                   ? 4
                             : reference.task().tolerance     ? 1
                                                              : 0;
    const Elements rounded_up = has_f32_run && is_floating(answer.margin.type) ? rounded_ups[i].elements() : Elements{};
    session.device().sweep(
        AddSteps{answer.bounds(), ups[i].elements(), downs[i].elements(), threshold, slope_share, rounded_up},
        answer.truth.count);
  }
}

}  // namespace hone
