#include "judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"

namespace hone {
namespace {

/// Bounds are kept in f32, which holds those of f64 results up to here.
constexpr double kLargestTruth = 0x1p140;

double coarsest_roundoff(const Buffers& inputs) {
  double roundoff = 0;
  for (const Buffer& input : inputs) {
    if (is_floating(input.type)) roundoff = std::max(roundoff, unit_roundoff(input.type));
  }
  return roundoff;
}

class Derivation {
 public:
  Derivation(const Task& task, Reference& reference, const Shape& shape, const Buffers& inputs, std::uint64_t seed,
             double timeout_s)
      : task_(task),
        device_(reference.site().device()),
        arena_(reference.site().private_arena()),
        shape_(shape),
        inputs_(inputs),
        portable_(reference.is_portable()),
        u_(std::min(task.roundoff, 0x1p-24)),
        input_roundoff_(coarsest_roundoff(inputs)),
        runs_(reference, shape, inputs, plan(seed), timeout_s) {}

  Answers derive() && {
    const Buffers outputs = runs_.next();
    take_truth(outputs);
    if (answers_.overflows) return answers_;
    if (const std::optional<FixedTolerance>& fixed = task_.tolerance) {
      each_bounded(outputs, [&](const Answer& answer, const Buffer&, Type type) {
        device_.sweep(AddMargin{answer.bounds(), type, 0, fixed->rtol, fixed->atol}, answer.truth.count);
      });
    }
    if (!derives_bounds()) return answers_;
    add_sensitivity();
    scale_sensitivity(nudges() ? runs_.next() : as_if_moved(outputs));
    add_margins(runs_.next());
    if (portable_) add_noise(runs_.next());
    return answers_;
  }

 private:
  bool derives_bounds() const {
    const auto is_bounded = [](const Argument& argument) { return argument.is_output() && is_floating(argument.type); };
    return !task_.check && !task_.tolerance && std::ranges::any_of(task_.arguments, is_bounded);
  }

  int perturbed_runs() const { return input_roundoff_ == 0 ? 0 : portable_ ? 4 : 8; }

  /// Only a reference in f64 shows which outputs stay put when some inputs are nudged.
  bool nudges() const { return portable_ && input_roundoff_ > 0; }

  /// The runs that `derive` takes, in its order.
  std::vector<Variation> plan(std::uint64_t seed) const {
    std::vector<Variation> variations(1);
    if (!derives_bounds()) return variations;
    variations.insert(variations.end(), perturbed_runs(), {.noise = perturbation()});
    if (nudges()) variations.push_back({.noise = 0x1p-12, .one_in = 8});
    variations.push_back({.negated = true});
    if (portable_) variations.push_back({.in_f32 = true});
    for (Variation& variation : variations) variation.seed = seed = derive_seed(seed, "next run");
    return variations;
  }

  /// Unwritten memory equals no truth.
  const Buffers& as_if_moved(const Buffers& outputs) {
    for (const Buffer& output : outputs) device_.set(output.data(), kUnwrittenByte, output.size());
    return outputs;
  }

  Type type_of(const Buffer& output) const { return find_named(task_.arguments, output.name)->type; }

  /// Calls `body(answer, the same output of a run, the output's own type)` for each floating-point output.
  template <class Body>
  void each_bounded(const Buffers& outputs, const Body& body) {
    for (const Answer& answer : answers_.outputs) {
      if (answer.allowed.block) body(answer, *find_named(outputs, answer.truth.name), type_of(answer.truth));
    }
  }

  void take_truth(const Buffers& outputs) {
    for (const Buffer& output : outputs) {
      const bool floating = is_floating(output.type);
      Answer& answer = answers_.outputs.emplace_back(
          Answer{arena_.allocate(output.name, floating ? Type::f64 : output.type, output.count)});
      convert(device_, output, answer.truth);
      const Tally survey = device_.sweep(
          Survey{output.elements(), std::min(format_of(type_of(output)).largest, kLargestTruth)}, output.count);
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
      answer.allowed = arena_.allocate(output.name, Type::f32, output.count);
      device_.set(answer.allowed.data(), 0, answer.allowed.size());
    }
  }

  /// The share by which inputs are perturbed: that of the task's precision, if the reference can resolve it.
  double perturbation() const {
    if (portable_ || input_roundoff_ < 0x1p-24) return std::max(task_.roundoff, 0x1p-30);
    return std::max({task_.roundoff, 0x1p-16, 4 * input_roundoff_});
  }

  void add_sensitivity() {
    const int runs = perturbed_runs();
    const double h = perturbation();
    for (int i = 0; i < runs; ++i) {
      each_bounded(runs_.next(), [&](const Answer& answer, const Buffer& moved, Type) {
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

  void scale_sensitivity(const Buffers& nudged) {
    const double coarse = task_.roundoff > 0x1p-24 ? 2 * task_.roundoff : 0;
    // Tensor cores truncate their sums, and a reference that is a kernel has a bias of its own that nothing measures.
    const bool drifts = input_roundoff_ > 0x1p-24 || coarse > 0 || !portable_;
    each_bounded(nudged, [&](const Answer& answer, const Buffer& output, Type type) {
      const double length = longest_sum(answer);
      const double roundings = (32 + 4 * std::sqrt(std::min(length, 65536.0))) * (portable_ ? 1 : 2);
      device_.sweep(
          ScaleSensitivity{answer.bounds(), output.elements(), roundings * u_ + coarse,
                           std::min(roundings, 64.0) * u_ + coarse, drifts ? std::min(length, 16384.0) * u_ : 0, type},
          answer.bounds().blocks());
    });
  }

  void add_noise(const Buffers& in_f32) {
    each_bounded(in_f32, [&](const Answer& answer, const Buffer& rounded, Type) {
      const Tally lost =
          device_.sweep(AddNoise{answer.bounds(), rounded.elements(), 4 * u_ / 0x1p-24}, answer.bounds().blocks());
      answers_.overflows = answers_.overflows || (lost.count > 0 && u_ == 0x1p-24);
    });
  }

  /// Where a function's tail is tiny, as GELU's is, its formula cancels terms of the size that the other sign gives.
  void add_margins(const Buffers& negated) {
    double largest_input = 0;
    for (const Buffer& input : inputs_) {
      if (is_floating(input.type))
        largest_input = std::max(largest_input, device_.sweep(Survey{input.elements(), infinity()}, input.count).peak);
    }
    each_bounded(negated, [&](const Answer& answer, const Buffer& mirrored, Type type) {
      const double squares = device_.sweep(Survey{mirrored.elements(), infinity()}, mirrored.count).squares;
      const double tail = std::min(std::sqrt(squares / static_cast<double>(mirrored.count)), largest_input);
      device_.sweep(AddMargin{answer.bounds(), type, portable_ ? 1.0 : 2.0, 0, 0x1p-126 + 8 * u_ * tail},
                    mirrored.count);
    });
  }

  const Task& task_;
  Device& device_;
  PrivateArena& arena_;
  const Shape& shape_;
  const Buffers& inputs_;
  bool portable_;
  /// The unit roundoff of the arithmetic that sums, and of the coarsest floating-point input (0 if there is none).
  double u_;
  double input_roundoff_;
  Reference::Runs runs_;
  Answers answers_;
};

}  // namespace

Answers derive_answers(const Task& task, Reference& reference, const Shape& shape, const Buffers& inputs,
                       std::uint64_t seed, double timeout_s) {
  return Derivation(task, reference, shape, inputs, seed, timeout_s).derive();
}

}  // namespace hone
