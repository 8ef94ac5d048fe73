// The sweeps that work out the error to allow in each element of an output.
#pragma once

#include "backend/sweeps/tally.hpp"

namespace hone {

/// The distance between two values, or 0 if that is not a finite number.
inline double finite_distance(double a, double b) { return is_finite(a - b) ? fabs(a - b) : 0; }

/// Those who share the work on one block of `Bounds`: a warp, so that it reads adjacent elements, or one CPU thread.
struct Team {
#ifdef __CUDACC__
  static constexpr Bits kSize = 32;
  static Bits member() { return threadIdx.x % kSize; }
  static double sum(double own) {
    for (int distance = kSize / 2; distance > 0; distance /= 2) own += __shfl_xor_sync(~0U, own, distance);
    return own;
  }
#else
  static constexpr Bits kSize = 1;
  static Bits member() { return 0; }
  static double sum(double own) { return own; }
#endif
};

/// The terms of the allowed error that follow from an element's true value alone, and the true values that count.
struct Margin {
  /// The output's own.
  Type type = Type::f32;
  double ulps = 0;
  double relative = 0;
  double absolute = 0;
  /// Where these are false, such a true value is no answer, and the element is not judged.
  bool counts_infinity = true;
  bool counts_nan = true;
  /// The lowest finite value may stand for minus infinity, as either masks an element.
  bool equates_masks = false;

  /// Values beyond this do not round to the type's largest, but overflow.
  double reach() const { return format_of(type).largest + ulp(type, format_of(type).largest) / 2; }

  bool counts(double truth) const {
    if (!is_finite(truth)) return truth != truth ? counts_nan : counts_infinity;
    return fabs(truth) <= reach();
  }
};

/// The truth of an output, and the error allowed in each element.
struct Bounds {
  /// Neighbours share their estimates of sensitivity and noise in blocks of this size.
  static constexpr Bits kBlock = 32;

  Elements truth;
  /// The terms that are derived from further runs of the reference, or null before that. Each is the upper half of a
  /// double, which has all of its range. NaN marks an element that is not judged.
  unsigned* derived_terms;
  Bits count;
  Margin margin;

  double derived(Bits i) const {
    return derived_terms != nullptr ? same_bits<double>(Bits{derived_terms[i]} << 32) : 0;
  }

  /// Rounds up, but never to infinity, which would let anything pass.
  void derive(Bits i, double error) const {
    derived_terms[i] = static_cast<unsigned>((same_bits<Bits>(smaller(error, 0x1p1023)) + 0xffffffff) >> 32);
  }

  void exempt(Bits i) const { derived_terms[i] = 0x7ff80000; }
  bool is_exempt(Bits i) const { return derived(i) != derived(i); }

  double allowed(Bits i) const {
    const double size = finite_distance(truth.get(i), 0);
    return derived(i) + margin.ulps * ulp(margin.type, size) + margin.relative * size + margin.absolute;
  }

  Bits blocks() const { return (count + kBlock - 1) / kBlock; }
  Bits block_end(Bits block) const { return (block + 1) * kBlock < count ? (block + 1) * kBlock : count; }

  /// Calls `body(i)` for this member's share of a block.
  template <class Body>
  void each_in(Bits block, const Body& body) const {
    for (Bits i = block * kBlock + Team::member(); i < block_end(block); i += Team::kSize) body(i);
  }

  /// The root mean square of `value(i)` over a block. It is taken in units of their sum, so that no square overflows.
  template <class Value>
  double typical(Bits block, const Value& value) const {
    double sum = 0;
    each_in(block, [&](Bits i) { sum += value(i); });
    const double unit = larger(smaller(Team::sum(sum), 0x1p1023), 0x1p-1022);
    double squares = 0;
    each_in(block, [&](Bits i) { squares += (value(i) * (1 / unit)) * (value(i) * (1 / unit)); });
    return unit * sqrt(Team::sum(squares) / static_cast<double>(block_end(block) - block * kBlock));
  }
};

/// Adds how far a run on perturbed inputs moved each element, in quadrature. The derived term is then the sensitivity.
struct AddSensitivity {
  static constexpr bool kTallies = false;

  Bounds bounds;
  Elements moved;
  double weight;

  void operator()(Bits i, Tally& /*tally*/) const {
    const double step = weight * finite_distance(moved.get(i), bounds.truth.get(i));
    const double most = larger(step, bounds.derived(i));
    const double ratio = most > 0 ? smaller(step, bounds.derived(i)) / most : 0;
    bounds.derive(i, most * sqrt(1 + ratio * ratio));
  }
};

/// For each block: turns the sensitivity into the error that rounding may cause. An element that a nudge of some
/// inputs left unmoved depends on few of them, and gets the smaller share. Sums that truncate may first use up the
/// half ulp that rounding the output to nearest leaves spare.
struct ScaleSensitivity {
  static constexpr bool kTallies = false;
  static constexpr bool kInTeams = true;

  Bounds bounds;
  /// Without data, every element counts as moved.
  Elements nudged;
  double share;
  double share_if_unmoved;
  double truncation_share;
  /// An element has no right digit, and may be any number, if this share of its sensitivity exceeds its value.
  double unstable_share;
  /// Of the sensitivity alone, beside the other shares.
  double operand_share;

  void operator()(Bits block, Tally& /*tally*/) const {
    const double typical = bounds.typical(block, [&](Bits i) { return bounds.derived(i); });
    bounds.each_in(block, [&](Bits i) {
      const double truth = bounds.truth.get(i);
      const double value = finite_distance(truth, 0);
      if (unstable_share * bounds.derived(i) > value) return bounds.derive(i, infinity());
      const double sensitivity = larger(bounds.derived(i), typical);
      const double size = value + sensitivity;
      const double truncation = larger(0, truncation_share * size - ulp(bounds.margin.type, value) / 2);
      const bool is_unmoved = nudged.data != nullptr && nudged.get(i) == truth;
      bounds.derive(i,
                    operand_share * sensitivity + (is_unmoved ? share_if_unmoved * size : share * size + truncation));
    });
  }
};

/// For each block: adds the error that the reference itself makes in narrower types. Where it then gives quite another
/// result, as when it overflows, there is no answer: such elements are exempted and counted.
struct AddNoise {
  static constexpr bool kTallies = true;
  static constexpr bool kInTeams = true;

  Bounds bounds;
  Elements rounded;
  double weight;
  /// The task is in f64, so a run in f32 only shows how rounding acts, and only within f32's range.
  bool is_scale_model;

  void operator()(Bits block, Tally& tally) const {
    const auto noise = [&](Bits i) {
      const double truth = bounds.truth.get(i);
      return is_scale_model && fabs(truth) < 0x1p-100 && truth != 0 ? 0 : finite_distance(rounded.get(i), truth);
    };
    const double typical = bounds.typical(block, noise);
    bounds.each_in(block, [&](Bits i) {
      if (is_scale_model || are_alike(i))
        return bounds.derive(i, bounds.derived(i) + weight * larger(noise(i), typical));
      bounds.exempt(i);
      tally.note(i, 0);
    });
  }

  bool are_alike(Bits i) const {
    const double truth = bounds.truth.get(i);
    const double value = rounded.get(i);
    if (!is_finite(truth)) return truth != truth ? value != value : value == truth;
    return is_finite(value);
  }
};

/// Allows for the steps that two runs on opposite perturbations of the inputs have crossed. An integer may move as far
/// as in either. In a real number a step shows as the part of the two changes that does not cancel.
struct AddSteps {
  static constexpr bool kTallies = false;

  Bounds bounds;
  Elements up;
  Elements down;
  /// A step counts only beyond this share of what is allowed already, as the runs may have noise of their own.
  double threshold;
  /// This share of the part that does cancel is allowed too. It mends a sensitivity that a few runs put too low.
  double slope_share = 0;

  void operator()(Bits i, Tally& /*tally*/) const {
    if (bounds.is_exempt(i)) return;
    const double truth = bounds.truth.get(i);
    const double step = is_floating(bounds.margin.type)
                            ? larger(1.5 * finite_distance(up.get(i) - truth, truth - down.get(i)),
                                     slope_share * finite_distance(up.get(i), down.get(i)))
                            : larger(finite_distance(up.get(i), truth), finite_distance(down.get(i), truth));
    if (step > larger(bounds.derived(i), threshold * bounds.allowed(i))) bounds.derive(i, step);
  }
};

/// Allows for one more sample of the reference's own error: how its runs in f32 and in f64 differ on nearby inputs.
struct AddRoundingSample {
  static constexpr bool kTallies = false;

  Bounds bounds;
  Elements exact;
  Elements rounded;
  double weight_of_reals;

  void operator()(Bits i, Tally& /*tally*/) const {
    const double weight = is_floating(bounds.margin.type) ? weight_of_reals : 1;
    if (!bounds.is_exempt(i))
      bounds.derive(i, larger(bounds.derived(i), weight * finite_distance(rounded.get(i), exact.get(i))));
  }
};

}  // namespace hone
