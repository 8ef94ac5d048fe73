#include "judge/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "judge/explain.hpp"

namespace hone {
namespace {

Bits element_bits(Device& device, const Buffer& buffer, std::uint64_t index) {
  Bits bits = 0;
  device.download(&bits, buffer.data() + index * size_of(buffer.type), size_of(buffer.type));
  return bits;
}

Mismatch mismatch_at(Device& device, const Buffer& output, const Answer& answer, const Tally& tally,
                     const std::vector<std::int64_t>& extents) {
  Bits truth = element_bits(device, answer.truth, tally.first);
  auto derived =
      static_cast<unsigned>(answer.derived_terms.block ? element_bits(device, answer.derived_terms, tally.first) : 0);
  const Bounds bounds{{&truth, answer.truth.type}, &derived, 1, answer.margin};
  return {.output = output.name,
          .index = unflatten(tally.first, extents),
          .got = decode(output.type, element_bits(device, output, tally.first)),
          .expected = bounds.truth.get(0),
          .allowed = bounds.allowed(0),
          .wrong_count = tally.count,
          .element_count = output.count};
}

Finding compare_outputs(Oracle& oracle, const Case& set, const Buffers& outputs, std::uint8_t poison) {
  Errors errors;
  for (const Buffer& output : outputs) {
    Finding finding = compare_output(oracle, set, output, poison);
    if (finding.rejection) return finding;
    errors.merge(finding.errors.value());
  }
  return {.errors = errors};
}

/// Tries rounds of perturbed inputs for as long as they explain wrong elements, and longer if those are few or close.
Finding allow_for_steps(Oracle& oracle, Case& set, const Buffers& outputs, std::uint8_t poison, Finding finding) {
  const auto may_be_a_step = [&](int idle_rounds) {
    const std::optional<Mismatch>& wrong = finding.mismatch;
    if (!wrong || !is_finite(wrong->got - wrong->expected)) return false;
    // One step can move a whole row, as a softmax's does.
    const bool are_few = wrong->wrong_count <= std::max<std::uint64_t>(16, wrong->element_count / 1000);
    const bool is_near = finding.errors.value().of_allowed < 16;
    return idle_rounds < (are_few || is_near ? 8 : 2);
  };
  for (int idle_rounds = 0; may_be_a_step(idle_rounds) && oracle.add_step_round(set, idle_rounds);) {
    const Mismatch before = finding.mismatch.value();
    finding = compare_outputs(oracle, set, outputs, poison);
    const bool is_idle = finding.mismatch && finding.mismatch->output == before.output &&
                         finding.mismatch->wrong_count > before.wrong_count - (before.wrong_count + 7) / 8;
    idle_rounds = is_idle ? idle_rounds + 1 : 0;
  }
  return finding;
}

}  // namespace

Finding judge_outputs(Oracle& oracle, Case& set, const Buffers& outputs, std::uint8_t poison) {
  if (oracle.task().check) {
    const std::string objection = oracle.objection(set, outputs);
    return objection.empty() ? Finding() : Finding{Rejection{Verdict::wrong, objection}};
  }
  Finding finding = compare_outputs(oracle, set, outputs, poison);
  const auto is_clear = [&] { return !finding.rejection && finding.errors.value().of_allowed <= kCloseToAllowed; };
  while (!is_clear() && oracle.derive_terms(set)) finding = compare_outputs(oracle, set, outputs, poison);
  if (set.dropped) return {};
  return is_advisory(oracle.task(), *set.distribution) ? finding
                                                       : allow_for_steps(oracle, set, outputs, poison, finding);
}

Finding compare_output(Oracle& oracle, const Case& set, const Buffer& output, std::uint8_t poison) {
  Device& device = oracle.session().device();
  const Task& task = oracle.task();
  const Answer& answer = answer_for(set, output);
  const Argument& tensor = *find_named(task.arguments, output.name);
  const Scope scope = task.scope_at(set.shape);
  const std::vector<std::int64_t> extents = extents_of(tensor, scope);
  const Compare sweep{output.elements(), answer.bounds(), static_cast<Bits>(extents.back()),
                      repeated(poison, size_of(output.type))};
  const Tally tally = device.sweep(sweep, output.count);
  Errors errors{tally.peak, tally.peak_relative, tally.peak_of_allowed};
  if (tally.not_finite > 0) errors = {infinity(), infinity(), infinity()};
  if (tally.count == 0) return {.errors = errors};
  Mismatch first = mismatch_at(device, output, answer, tally, extents);
  first.element_count = std::llround(static_cast<double>(output.count) * used_share(tensor, scope));
  const std::string source = task.kernel_reference && !set.is_wide ? task.kernel_reference->name : "";
  return {Rejection{Verdict::wrong, explain_mismatch(first, tally, extents, output.type, source)}, first, errors,
          is_floating(output.type) ? describe_rounding(tally, output.count) : ""};
}

bool is_advisory(const Task& task, const Distribution& distribution) {
  return distribution.pattern == Pattern::non_finite && !task.matches_nan;
}

const Answer& answer_for(const Case& set, const Buffer& output) {
  return *std::ranges::find(set.answers, output.name, [](const Answer& answer) { return answer.truth.name; });
}

}  // namespace hone
