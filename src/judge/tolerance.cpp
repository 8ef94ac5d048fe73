#include "judge/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

/// What a `precision` coarser than f32 allows.
double coarse_share(const Task& task) { return task.roundoff > 0x1p-24 ? 2 * task.roundoff : 0; }

double smallest_normal(const Task& task) { return task.roundoff < 0x1p-24 ? 0x1p-1022 : 0x1p-126; }

/// No derived bound is tighter.
Margin least_margin(const Task& task, Type type, bool is_wide) {
  if (!is_floating(type)) return {.type = type};
  if (task.tolerance) return {.type = type, .relative = task.tolerance->rtol, .absolute = task.tolerance->atol};
  return {.type = type,
          .ulps = is_wide ? 1.0 : 2.0,
          .relative = roundings_in_sum(0) * summing_roundoff(task) + coarse_share(task),
          .absolute = smallest_normal(task)};
}

class Derivation {
 public:
  Derivation(Reference& reference, Case& set)
      : task_(reference.task()),
        device_(reference.judged().device()),
        set_(set),
        u_(summing_roundoff(task_)),
        input_roundoff_(coarsest_roundoff(set.inputs)),
        is_scale_model_(reference.is_portable() && u_ < 0x1p-24),
        runs_(reference, set, plan()) {}

  void derive() {
    if (bounds_reals()) {
      add_sensitivity();
      scale_sensitivity(nudges() ? runs_.next() : Buffers());
      if (!is_rough()) add_tails(runs_.next());
    }
    if (set_.is_wide && !is_rough()) add_noise(runs_.next());
  }

 private:
  /// A task's own tolerance was chosen with ordinary values in mind, so on hard ones the derived terms join it.
  bool bounds_reals() const {
    const auto is_real = [](const Answer& answer) { return is_floating(answer.margin.type); };
    return (!task_.tolerance || set_.distribution->is_hard()) && std::ranges::any_of(set_.answers, is_real);
  }

  bool is_rough() const { return set_.terms == Case::Terms::rough; }

  int perturbed_runs() const { return input_roundoff_ == 0 ? 0 : is_rough() ? 1 : set_.is_wide ? 4 : 8; }

  /// Only a reference in f64 shows which outputs stay put when some inputs are nudged. Zeros cannot be nudged, so a sum
  /// of little else would seem to be none.
  bool nudges() const {
    const bool sums_zeros =
        set_.pattern() == Pattern::sparse || (set_.pattern() == Pattern::zeros && has_long_sums(task_, set_.shape));
    return set_.is_wide && input_roundoff_ > 0 && !is_rough() && !sums_zeros;
  }

  /// The runs that `derive` takes, in its order.
  std::vector<Variation> plan() const {
    std::vector<Variation> variations;
    if (bounds_reals()) {
      variations.assign(perturbed_runs(), {.noise = perturbation()});
      if (nudges()) variations.push_back({.noise = 0x1p-12, .one_in = 8});
      if (!is_rough()) variations.push_back({.negated = true});
    }
    if (set_.is_wide && !is_rough()) variations.push_back({.narrow = true});
    std::uint64_t seed = set_.seed;
    for (Variation& variation : variations) variation.seed = seed = derive_seed(seed, "next run");
    return variations;
  }

  /// Calls `body(answer, the same output of a run)` for each floating-point output.
  template <class Body>
  void each_real(const Buffers& outputs, const Body& body) {
    for (Answer& answer : set_.answers) {
      if (is_floating(answer.margin.type)) body(answer, *find_named(outputs, answer.truth.name));
    }
  }

  /// The share by which inputs are perturbed: that of the task's precision, if the reference can resolve it. Any noise
  /// breaks a tie, so there it is large, lest the jump pass for a steep slope.
  double perturbation() const {
    const double least = set_.pattern() == Pattern::ties ? 0x1p-13 : 0x1p-30;
    if (set_.is_wide || input_roundoff_ < 0x1p-24) return std::max(task_.roundoff, least);
    return std::max({task_.roundoff, least, 0x1p-16, 4 * input_roundoff_});
  }

  void add_sensitivity() {
    const int runs = perturbed_runs();
    const double weight = 1 / (perturbation() * std::sqrt(runs));
    for (int i = 0; i < runs; ++i) {
      each_real(runs_.next(), [&](const Answer& answer, const Buffer& output) {
        device_.sweep(AddSensitivity{answer.bounds(), output.elements(), weight}, output.count);
      });
    }
  }

  /// Equal terms of a sum round alike, so their errors do not cancel.
  bool has_equal_terms() const { return set_.distribution->is_hard() && set_.pattern() != Pattern::sparse; }

  /// The terms of a sum whose errors all have one sign. Tensor cores truncate, a large total absorbs the small terms
  /// of mixed inputs, and a reference that is not in f64 has a bias of its own that nothing measures.
  double biased_terms(double length) const {
    if (has_equal_terms()) return length;
    // Its zeros may map to equal terms too, but it must still show a few that are dropped.
    if (set_.pattern() == Pattern::sparse) return std::min(length, 65536.0);
    const bool drifts =
        input_roundoff_ > 0x1p-24 || coarse_share(task_) > 0 || !set_.is_wide || set_.distribution == &mixture();
    return drifts ? std::min(length, 16384.0) : 0;
  }

  void scale_sensitivity(const Buffers& nudged) {
    for (Answer& answer : set_.answers) {
      if (!is_floating(answer.margin.type)) continue;
      const Buffer* output = find_named(nudged, answer.truth.name);
      const double length = longest_sum(task_, set_, answer);
      // Without a nudge, only a task that sums is known to need more than the least.
      const bool sums = !is_rough() || has_long_sums(task_, set_.shape);
      const double roundings = roundings_in_sum(sums ? length : 0) * (set_.is_wide ? 1 : 2);
      const double coarse = coarse_share(task_) * (has_equal_terms() ? 2 : 1);
      const ScaleSensitivity sweep{.bounds = answer.bounds(),
                                   .nudged = output != nullptr ? output->elements() : Elements{},
                                   .share = roundings * u_ + coarse,
                                   .share_if_unmoved = std::min(roundings, 64.0) * u_ + coarse,
                                   .truncation_share = sums ? biased_terms(length) * u_ : 0,
                                   .unstable_share = set_.pattern() == Pattern::masks ? 2 * perturbation() : 0,
                                   // Among millions of sums of rounded operands, some are off by many times the usual.
                                   .operand_share = 2 * coarse_share(task_)};
      device_.sweep(sweep, sweep.bounds.blocks());
      if (!task_.tolerance) answer.margin.relative = 0;
    }
  }

  /// Where a function's tail is tiny, as GELU's is, its formula cancels terms of the size that the other sign gives.
  /// Hard inputs also give exact zeros, which a transform or a running sum meets only to within its largest result.
  /// And an exponent such as a log-sum-exp is rounded at the size of the inputs, though the result may not depend on that.
  void add_tails(const Buffers& negated) {
    constexpr double kLargestUnmasked = 8;
    const bool has_masks = set_.pattern() == Pattern::masks;
    double largest_input = has_masks ? kLargestUnmasked : 0;
    for (const Buffer& input : set_.inputs) {
      if (is_floating(input.type) && !has_masks)
        largest_input = std::max(largest_input, device_.sweep(Survey{input.elements(), infinity()}, input.count).peak);
    }
    each_real(negated, [&](Answer& answer, const Buffer& mirrored) {
      const double squares = device_.sweep(Survey{mirrored.elements(), infinity()}, mirrored.count).squares;
      double tail = std::min(std::sqrt(squares / std::max(static_cast<double>(mirrored.count), 1.0)), largest_input);
      if (set_.distribution->is_hard() && !has_masks) tail = std::max(tail, answer.peak);
      answer.margin.absolute += 8 * u_ * tail;
      const double exponent = std::min(largest_input, set_.distribution->is_hard() ? 0x1p17 : 256);
      answer.margin.relative += u_ * exponent;
      // An exponential that is flushed to zero may have been a factor, as in `x * exp(x)`.
      answer.margin.absolute += 256 * smallest_normal(task_) * exponent;
    });
  }

  void add_noise(const Buffers& narrow) {
    for (const Answer& answer : set_.answers) {
      const Elements rounded = find_named(narrow, answer.truth.name)->elements();
      const Bounds bounds = answer.bounds();
      if (!is_floating(answer.margin.type)) {
        if (!is_scale_model_) device_.sweep(AddSteps{bounds, rounded, rounded, 0}, bounds.count);
      } else if (bounds_reals()) {
        const double weight = is_scale_model_ ? 4 * u_ / 0x1p-24 : 4;
        const Tally exempted = device_.sweep(AddNoise{bounds, rounded, weight, is_scale_model_}, bounds.blocks());
        set_.partial = set_.partial || exempted.count > 0;
      }
    }
  }

  const Task& task_;
  Device& device_;
  Case& set_;
  double u_;
  double input_roundoff_;
  bool is_scale_model_;
  Reference::Runs runs_;
};

/// In types narrower than f32, all ones can be a NaN that the reference meant.
void require_written(const Argument& output, const Buffer& truth, const Tally& survey, const Shape& shape) {
  if (survey.unwritten == 0 || size_of(truth.type) < 4) return;
  throw BadInput(output.where,
                 "at {}, the reference leaves {} of '{}' unwritten or reads them first; write them all, or declare the "
                 "output `= 0`",
                 to_string(shape), count_of(survey.unwritten, "element"), output.name);
}

}  // namespace

void find_truth(Reference& reference, Case& set, MeantValues& meant) {
  DeviceSession& session = reference.judged();
  const Task& task = reference.task();
  const bool has_non_finite_inputs = set.pattern() == Pattern::non_finite;
  const bool has_masks = set.pattern() == Pattern::masks;
  Bits elements = 0;
  Bits finite_answers = 0;
  set.answers.clear();
  for (const Buffer& output : Reference::Runs(reference, set, {{}}).next()) {
    const Argument& argument = *find_named(task.arguments, output.name);
    Answer& answer =
        set.answers.emplace_back(Answer{session.private_arena().allocate(output.name, output.type, output.count),
                                        least_margin(task, argument.type, set.is_wide)});
    convert(session.device(), output, answer.truth);
    const Tally survey = session.device().sweep(Survey{output.elements(), answer.margin.reach()}, output.count);
    // Some vector code makes its NaN from all ones.
    if (!set.distribution->is_hard()) require_written(argument, output, survey, set.shape);
    const Bits finite = output.count - survey.not_finite - survey.count;
    const bool has_nan = survey.not_numbers > 0;
    const bool has_infinity = survey.not_finite > survey.not_numbers;
    answer.mean = survey.sum / static_cast<double>(std::max<Bits>(finite, 1));
    answer.peak = survey.peak;

    if (set.distribution == &mildest() && finite > 0) meant = {meant.infinity || has_infinity, meant.nan || has_nan};
    answer.margin.counts_infinity = meant.infinity || has_masks || has_non_finite_inputs;
    answer.margin.counts_nan = set.distribution->is_hard() ? has_non_finite_inputs : meant.nan;
    answer.margin.equates_masks = has_masks;
    set.partial = set.partial || survey.count > 0 || (has_nan && !answer.margin.counts_nan) ||
                  (has_infinity && !answer.margin.counts_infinity);
    elements += output.count;
    finite_answers += finite;
  }
  set.dropped = elements > 0 && finite_answers == 0 && !has_masks && !has_non_finite_inputs;
}

void derive_terms(Reference& reference, Case& set) {
  DeviceSession& session = reference.judged();
  for (Answer& answer : set.answers) {
    if (!answer.derived_terms.block)
      answer.derived_terms = session.private_arena().allocate(answer.truth.name, Type::u32, answer.truth.count);
    session.device().set(answer.derived_terms.data(), 0, answer.derived_terms.size());
  }
  Derivation(reference, set).derive();
}

bool is_exact(const Task& task) { return task.tolerance && task.tolerance->rtol == 0 && task.tolerance->atol == 0; }

double summing_roundoff(const Task& task) { return std::min(task.roundoff, 0x1p-24); }

double coarsest_roundoff(const Buffers& inputs) {
  double roundoff = 0;
  for (const Buffer& input : inputs) {
    if (is_floating(input.type)) roundoff = std::max(roundoff, unit_roundoff(input.type));
  }
  return roundoff;
}

double longest_sum(const Task& task, const Case& set, const Answer& answer) {
  double length = 1;
  for (const Size& size : set.shape) length = std::max(length, static_cast<double>(size.value));
  // A plain number in a tensor's shape is as good as a fixed axis.
  for (const Argument& tensor : task.arguments) {
    for (const Expression& extent : tensor.extents)
      length = std::max(length, extent.names().empty() ? extent.real({}) : 0);
  }
  for (const Buffer& input : set.inputs)
    length =
        std::max(length, static_cast<double>(input.count) / std::max(static_cast<double>(answer.truth.count), 1.0));
  return length;
}

double roundings_in_sum(double length) { return 32 + 4 * std::sqrt(std::min(length, 65536.0)); }

}  // namespace hone
