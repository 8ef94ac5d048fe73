#include "judge/steps.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/domain.hpp"
#include "judge/tolerance.hpp"
#include "task/scalars.hpp"

namespace hone {
namespace {

constexpr int kMostSamples = 32;

/// As large as the errors of a right kernel's sums, and large enough for the reference's types to resolve.
double share_to_move(const Reference& reference, const Case& set) {
  const Task& task = reference.task();
  double length = 1;
  for (const Answer& answer : set.answers) length = std::max(length, longest_sum(task, set, answer));
  const double resolvable = set.is_wide || reference.is_portable() ? 0 : 4 * coarsest_roundoff(set.inputs);
  return std::max({2 * roundings_in_sum(length) * summing_roundoff(task), 4 * task.roundoff, resolvable});
}

/// Such a round finds most steps at once.
bool moves_all_alike(int round) { return round % 4 == 0; }

/// Ties must stay ties, so among them the move is a function of the value alone, and the same for all inputs.
Perturbation perturbation_in(const Case& set, double share, int round, const std::string& input) {
  const bool keeps_ties = set.pattern() == Pattern::ties;
  const std::uint64_t seed = derive_seed(set.seed, fmt::format("step {} {}", round, keeps_ties ? "" : input));
  if (moves_all_alike(round)) return {.common = seed % 2 == 0 ? share : -share};
  return {.by_value = share, .by_place = keeps_ties ? 0 : share / 2, .seed = seed};
}

Variation variation_of(const Reference& reference, const Case& set, double share, int round, bool reversed = false) {
  const Task& task = reference.task();
  const Scope scope = task.scope_at(set.shape, set.scalars);
  const auto directed = [&](const Perturbation& forward) { return reversed ? forward.reversed() : forward; };
  Variation variation;
  for (const Buffer& input : set.inputs) {
    if (!is_floating(input.type)) continue;
    Perturbation perturbation = perturbation_in(set, share, round, input.name);
    perturbation.type = input.type == Type::f64 ? Type::f64 : Type::f32;
    const InputRule* rule = rule_at(task.input_rules, input.name, set.shape);
    double ordinary = 1;
    if (rule != nullptr) {
      const Tally survey = reference.judged().device().sweep(Survey{input.elements(), infinity()}, input.count);
      ordinary = std::min(ordinary, survey.peak);
    }
    if (set.pattern() != Pattern::ties)
      perturbation.least = roundings_in_sum(0) * summing_roundoff(task) * ordinary / share_to_move(reference, set);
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
    Perturbation perturbation = directed(perturbation_in(set, share, round, name));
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
  return set.is_wide && (task.precision == "f32" || task.precision == "tf32") && !task.tolerance &&
         std::ranges::all_of(task.tensors(), is_f32) && std::ranges::count(set.inputs, Type::f64, &Buffer::type) == 0;
}

/// The next run overwrites the outputs of the last.
Buffers copies_of(DeviceSession& session, const Buffers& outputs) {
  Buffers copies;
  for (const Buffer& output : outputs)
    convert(session.device(), output,
            copies.emplace_back(session.private_arena().allocate(output.name, output.type, output.count)));
  return copies;
}

bool rounds_operands(const Task& task, const Case& set) {
  return task.roundoff > 0x1p-24 && !task.tolerance && set.is_wide;
}

/// The samples that a round takes, where it would like so many more than one.
int sample_count(const Case& set, int wanted) {
  const auto affordable = static_cast<int>((1 << 25) / (std::ranges::max(set.inputs, {}, &Buffer::count).count + 1));
  return 1 + std::min({wanted, affordable, kMostSamples - 1});
}

/// A few runs may put an element's sensitivity far too low, and its neighbours do not always make up for that. In a
/// constant row they are alike. And behind an activation that is mostly flat they have none, which matters where operands
/// are rounded, since the sensitivity is then most of what is allowed.
double slope_share_in(const Task& task, const Case& set) {
  if (rounds_operands(task, set) && !moves_all_alike(set.step_rounds)) return 1.0 / 2;
  return set.distribution->is_hard() ? 1.0 / 8 : 0;
}

void add_steps(Reference& reference, Case& set, double share, int round) {
  DeviceSession& session = reference.judged();
  Reference::Runs runs(reference, set,
                       {variation_of(reference, set, share, round), variation_of(reference, set, share, round, true)});
  const Buffers ups = copies_of(session, runs.next());
  const Buffers downs = runs.next();
  const double slope_share = slope_share_in(reference.task(), set);
  for (std::size_t i = 0; i < set.answers.size(); ++i) {
    const Answer& answer = set.answers[i];
    const double threshold = !is_floating(answer.margin.type) ? 0
                             : !set.is_wide                   ? 4
                             : reference.task().tolerance     ? 1
                                                              : 0;
    session.device().sweep(AddSteps{answer.bounds(), ups[i].elements(), downs[i].elements(), threshold, slope_share},
                           answer.truth.count);
  }
}

/// Random moves seldom hit a narrow dip between terms that cancel. The inputs as the task's precision rounds them do,
/// wherever a kernel that so rounds its operands does. Later rounds then move them as far as its sums might err.
void add_rounded_inputs(Reference& reference, Case& set) {
  constexpr std::array kRoundingsOfSums = {0, 16, 96, 576};
  const int round = 4 * set.step_rounds + 3;
  const double share = kRoundingsOfSums.at(set.step_rounds / 2 % 4) * summing_roundoff(reference.task());
  std::vector<Variation> variations = {variation_of(reference, set, share, round)};
  if (share > 0) variations.push_back(variation_of(reference, set, share, round, true));
  for (Variation& variation : variations) {
    for (auto& [input, perturbation] : variation.perturbations) {
      perturbation.dropped_bits = 53 + std::ilogb(reference.task().roundoff);
      perturbation.truncates = set.step_rounds % 2 == 1;
    }
  }
  Reference::Runs runs(reference, set, variations);
  for (std::size_t run = 0; run < variations.size(); ++run) {
    const Buffers rounded = runs.next();
    for (std::size_t i = 0; i < set.answers.size(); ++i) {
      const Answer& answer = set.answers[i];
      reference.judged().device().sweep(
          AddRoundingSample{answer.bounds(), answer.truth.elements(), rounded[i].elements(), 1.5}, answer.truth.count);
    }
  }
}

/// The inputs move by about the square root of the roundoff. Values in between then round anew, and the candidates at a
/// function's flat minimum change places. Few samples show that, so an integer gets many once steps explain no more.
void add_rounding_samples(Reference& reference, Case& set, int idle_rounds) {
  DeviceSession& session = reference.judged();
  const bool are_real =
      std::ranges::all_of(set.answers, [](const Answer& one) { return is_floating(one.margin.type); });
  const int count = sample_count(set, are_real ? idle_rounds : 4 * idle_rounds * idle_rounds);
  // The reference's functions are good to half an ulp, and those of a GPU to between two and four. But eight times the
  // error of cuDNN in tf32 would let bf16 pass.
  const bool may_use_tf32 =
      reference.task().precision == "tf32" && reference.is_python() && reference.session().info().is_gpu;
  const double weight = may_use_tf32 ? 4 : 8;
  for (int sample = 0; sample < count; ++sample) {
    const double share = 0x1p-10 / (1 << sample % 3);
    std::vector<Variation> pair(2, variation_of(reference, set, share, set.step_rounds * (kMostSamples + 1) + sample));
    pair.back().narrow = true;
    Reference::Runs runs(reference, set, pair);
    const Buffers exact = copies_of(session, runs.next());
    const Buffers rounded = runs.next();
    for (std::size_t i = 0; i < set.answers.size(); ++i) {
      session.device().sweep(
          AddRoundingSample{set.answers[i].bounds(), exact[i].elements(), rounded[i].elements(), weight},
          exact[i].count);
    }
  }
}

}  // namespace

void add_step_round(Reference& reference, Case& set, int idle_rounds) {
  const double share = share_to_move(reference, set);
  add_steps(reference, set, share, set.step_rounds);
  if (rounds_operands(reference.task(), set) && set.pattern() != Pattern::ties) add_rounded_inputs(reference, set);
  // Where large terms cancel, rounded operands may land a sum in a narrow dip, such as GELU's, that those moves jump over.
  const int count = rounds_operands(reference.task(), set) && idle_rounds > 1 ? sample_count(set, 6 * idle_rounds) : 1;
  for (int sample = 1; sample < count; ++sample)
    add_steps(reference, set, share / (2 << sample % 3), 4 * (kMostSamples * (set.step_rounds + 1) + sample) + 1);
  if (samples_rounding(reference, set)) add_rounding_samples(reference, set, idle_rounds);
}

}  // namespace hone
