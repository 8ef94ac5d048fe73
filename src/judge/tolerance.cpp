#include "judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"

namespace hone {
namespace {

class Derivation {
 public:
  Derivation(const Task& task, Reference& reference, const Shape& shape, const Buffers& inputs, std::uint64_t seed,
             double timeout_s)
      : task_(task),
        reference_(reference),
        device_(reference.site().device()),
        shape_(shape),
        inputs_(inputs),
        seed_(seed),
        timeout_s_(timeout_s),
        workspace_(reference.workspace(shape)),
        u_(std::min(task.roundoff, 0x1p-24)) {
    for (const Buffer& input : inputs) {
      if (is_floating(input.type)) input_roundoff_ = std::max(input_roundoff_, unit_roundoff(input.type));
    }
  }

  Answers derive() && {
    take_truth();
    const bool bounded =
        std::ranges::any_of(answers_.outputs, [](const Answer& answer) { return answer.allowed.block != nullptr; });
    if (!bounded || answers_.overflows) return answers_;
    if (const std::optional<FixedTolerance>& fixed = task_.tolerance) {
      each_bounded(workspace_, [&](const Answer& answer, const Buffer&, Type type) {
        device_.sweep(AddMargin{answer.bounds(), type, 0, fixed->rtol, fixed->atol}, answer.truth.count);
      });
      return answers_;
    }
    add_sensitivity();
    scale_sensitivity();
    if (reference_.is_portable()) add_noise();
    add_margins();
    return answers_;
  }

 private:
  Buffers run(Variation variation) {
    variation.seed = derive_seed(seed_, fmt::format("run {}", runs_++));
    return reference_.run(shape_, inputs_, workspace_, variation, timeout_s_);
  }

  Type type_of(const Buffer& output) const { return find_named(task_.arguments, output.name)->type; }

  /// Calls `body(answer, the same output of a run, the output's own type)` for each floating-point output.
  template <class Body>
  void each_bounded(const Buffers& outputs, const Body& body) {
    for (const Answer& answer : answers_.outputs) {
      if (answer.allowed.block) body(answer, *find_named(outputs, answer.truth.name), type_of(answer.truth));
    }
  }

  void take_truth() {
    for (const Buffer& output : run({})) {
      const bool floating = is_floating(output.type);
      Answer& answer = answers_.outputs.emplace_back(
          Answer{private_buffer(device_, output.name, floating ? Type::f64 : output.type, output.count)});
      convert(device_, output, answer.truth);
      const Tally survey = device_.sweep(Survey{output.elements(), format_of(type_of(output)).largest}, output.count);
      answer.mean = survey.sum / static_cast<double>(std::max<Bits>(output.count - survey.not_finite, 1));
      // In types narrower than f32, all ones can be a NaN that the reference meant.
      if (survey.unwritten > 0 && size_of(output.type) >= 4) {
        throw BadInput(find_named(task_.arguments, output.name)->where,
                       "at {}, the reference leaves {} of '{}' unwritten or reads them first; write them all, or "
                       "declare the output `= 0`",
                       to_string(shape_), count_of(survey.unwritten, "element"), output.name);
      }
      answers_.overflows = answers_.overflows || survey.count > 0 || survey.not_finite == output.count;
      answers_.has_non_finite = answers_.has_non_finite || survey.not_finite > 0;
      if (!floating || task_.check) continue;
      answer.allowed = private_buffer(device_, output.name, Type::f32, output.count);
      device_.set(answer.allowed.data(), 0, answer.allowed.size());
    }
  }

  /// The share by which inputs are perturbed: that of the task's precision, if the reference can resolve it.
  double perturbation() const {
    if (reference_.is_portable() || input_roundoff_ < 0x1p-24) return std::max(task_.roundoff, 0x1p-30);
    return std::max({task_.roundoff, 0x1p-16, 4 * input_roundoff_});
  }

  void add_sensitivity() {
    if (input_roundoff_ == 0) return;
    const int runs = reference_.is_portable() ? 4 : 8;
    const double h = perturbation();
    for (int i = 0; i < runs; ++i) {
      each_bounded(run({.noise = h}), [&](const Answer& answer, const Buffer& moved, Type) {
        device_.sweep(AddSensitivity{answer.bounds(), moved.elements(), 1 / (h * std::sqrt(runs))}, moved.count);
      });
    }
  }

  /// The longest sum that could lie behind one element of an output.
  double longest_sum(const Answer& answer) const {
    double length = 1;
    for (const Size& size : shape_) length = std::max(length, static_cast<double>(size.value));
    for (const Buffer& input : inputs_)
      length = std::max(length, static_cast<double>(input.count) / static_cast<double>(answer.truth.count));
    return length;
  }

  void scale_sensitivity() {
    const bool portable = reference_.is_portable();
    // Only a reference in f64 shows which outputs stay put. Unwritten memory equals no truth, and so stands for "moved".
    Buffers nudged = workspace_;
    if (portable && input_roundoff_ > 0) {
      nudged = run({.noise = 0x1p-12, .one_in = 8});
    } else {
      each_bounded(nudged, [&](const Answer&, const Buffer& output, Type) {
        device_.set(output.data(), kUnwrittenByte, output.size());
      });
    }
    const double coarse = task_.roundoff > 0x1p-24 ? 2 * task_.roundoff : 0;
    // Tensor cores truncate their sums, and a reference that is a kernel has a bias of its own that nothing measures.
    const bool drifts = input_roundoff_ > 0x1p-24 || coarse > 0 || !portable;
    each_bounded(nudged, [&](const Answer& answer, const Buffer& output, Type type) {
      const double length = longest_sum(answer);
      const double roundings = (32 + 4 * std::sqrt(std::min(length, 65536.0))) * (portable ? 1 : 2);
      device_.sweep(
          ScaleSensitivity{answer.bounds(), output.elements(), roundings * u_ + coarse,
                           std::min(roundings, 64.0) * u_ + coarse, drifts ? std::min(length, 16384.0) * u_ : 0, type},
          answer.bounds().blocks());
    });
  }

  void add_noise() {
    each_bounded(run({.in_f32 = true}), [&](const Answer& answer, const Buffer& rounded, Type) {
      const Tally lost =
          device_.sweep(AddNoise{answer.bounds(), rounded.elements(), 4 * u_ / 0x1p-24}, answer.bounds().blocks());
      answers_.overflows = answers_.overflows || (lost.count > 0 && u_ == 0x1p-24);
    });
  }

  /// Where a function's tail is tiny, as GELU's is, its formula cancels terms of the size that the other sign gives.
  void add_margins() {
    double largest_input = 0;
    for (const Buffer& input : inputs_) {
      if (is_floating(input.type))
        largest_input = std::max(largest_input, device_.sweep(Survey{input.elements(), infinity()}, input.count).peak);
    }
    each_bounded(run({.negated = true}), [&](const Answer& answer, const Buffer& mirrored, Type type) {
      const double squares = device_.sweep(Survey{mirrored.elements(), infinity()}, mirrored.count).squares;
      const double tail = std::min(std::sqrt(squares / static_cast<double>(mirrored.count)), largest_input);
      device_.sweep(AddMargin{answer.bounds(), type, reference_.is_portable() ? 1.0 : 2.0, 0, 0x1p-126 + 8 * u_ * tail},
                    mirrored.count);
    });
  }

  const Task& task_;
  Reference& reference_;
  Device& device_;
  const Shape& shape_;
  const Buffers& inputs_;
  std::uint64_t seed_;
  double timeout_s_;
  Buffers workspace_;
  /// The unit roundoff of the arithmetic that sums, and of the coarsest floating-point input (0 if there is none).
  double u_;
  double input_roundoff_ = 0;
  int runs_ = 0;
  Answers answers_;
};

}  // namespace

Answers derive_answers(const Task& task, Reference& reference, const Shape& shape, const Buffers& inputs,
                       std::uint64_t seed, double timeout_s) {
  return Derivation(task, reference, shape, inputs, seed, timeout_s).derive();
}

}  // namespace hone
