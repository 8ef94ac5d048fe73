// The sweeps that make inputs, and variations of them.
#pragma once

#include "backend/sweeps/tally.hpp"

namespace hone {

inline Bits random_bits(Bits seed, Bits i) { return scramble(seed + i * 0x9e3779b97f4a7c15); }

/// Uniform on [0, 1).
inline double to_fraction(Bits bits) { return static_cast<double>(static_cast<long long>(bits >> 11)) * 0x1p-53; }

/// Uniform on [0, count), without a division.
inline Bits random_below(Bits bits, Bits count) {
  return static_cast<Bits>(static_cast<long long>(to_fraction(bits) * static_cast<double>(count)));
}

/// Draws random elements.
struct Fill {
  static constexpr bool kTallies = false;
  enum class Law { normal, uniform, whole_numbers, any_bits };

  Elements to;
  Law law;
  /// The mean and standard deviation, or the lowest value and the width of the range.
  double shift;
  double scale;
  Bits seed;

  void operator()(Bits i, Tally& /*tally*/) const {
    const Bits bits = random_bits(seed, i);
    if (law == Law::any_bits) return to.set_bits(i, to.type == Type::boolean ? bits & 1 : bits);
    if (law == Law::whole_numbers) return to.set(i, shift + floor(scale * to_fraction(bits)));
    to.set(i, shift + scale * (law == Law::normal ? normal(bits) : to_fraction(bits)));
  }

  /// Box and Muller's method in f32, which is quick everywhere, with random low bits for f64.
  static double normal(Bits bits) {
    const float radius = sqrtf(-2 * logf(static_cast<float>(static_cast<int>(bits >> 33) | 1) * 0x1p-31F));
    const float angle = static_cast<float>(static_cast<int>(bits & 0xffffff)) * 0x1.921fb6p-22F;
    return radius * cosf(angle) * (1 + to_fraction(scramble(bits)) * 0x1p-22);
  }
};

/// The values that real programs have and smooth distributions lack. docs/verdicts.md says what each exposes.
enum class Pattern { none, zeros, sparse, ties, outliers, masks, non_finite };

/// Overwrites some elements of a filled tensor with a pattern, of which each row gets a random form.
struct Plant {
  static constexpr bool kTallies = false;
  static constexpr int kMostExtras = 4;
  static constexpr Bits kLevels = 5;

  Elements values;
  Bits rows;
  Bits columns;
  Bits seed;
  Pattern pattern;
  /// All inputs of a set share it, so that the few values of sparse ones meet.
  Bits layout_seed;
  /// What stands for zero in the input's domain, and the values from which ties are made: `low + k * step`.
  double zero;
  double low;
  double step;
  /// The size of the largest outlier, and the mask that takes turns with minus infinity.
  double huge;
  double other_mask;
  /// Whatever the pattern, one element in eight gets one of these.
  double extras[kMostExtras];
  int extra_count;

  /// An element's column, and the random bits of its row and of itself.
  struct Place {
    Bits column;
    Bits of_row;
    Bits own;
  };

  void operator()(Bits i, Tally& /*tally*/) const {
    const Bits row = i / columns;
    const Place place{i - row * columns, random_bits(~seed, row), random_bits(seed, i)};
    const double before = values.get(i);
    double value = before;
    if (pattern == Pattern::ties) value = level(random_below(place.own, 2 + place.of_row % (kLevels - 1)));
    if (extra_count > 0 && place.own % 8 == 0) value = extras[random_below(scramble(place.own), extra_count)];
    if (pattern == Pattern::zeros) value = with_zeros(value, place);
    if (pattern == Pattern::sparse && !(is_kept(row, rows) && is_kept(place.column, columns))) value = zero;
    if (pattern == Pattern::outliers) value = with_outliers(value, place);
    if (pattern == Pattern::masks && is_masked(place)) value = (place.of_row >> 8) % 3 == 0 ? other_mask : -infinity();
    if (pattern == Pattern::non_finite) value = with_non_finite(value, place);
    // A large integer would not survive the way through a double.
    if (value != before) values.set(i, value);
  }

  double level(Bits k) const { return low + step * static_cast<double>((k + seed % kLevels) % kLevels); }

  /// The same for all of a row.
  Bits some_column(const Place& place, Bits which = 0) const {
    return random_below(random_bits(place.of_row, which), columns);
  }

  double with_zeros(double value, const Place& place) const {
    const Bits form = place.of_row % 4;
    if (form == 0) return zero;
    if (form == 1) return low + step * (kLevels - 1) * to_fraction(place.of_row);
    if (form == 2) return place.column > some_column(place) ? zero : value;
    return (place.own >> 8) % 4 == 0 ? zero : value;
  }

  /// The first, the last two, and about six others.
  bool is_kept(Bits index, Bits extent) const {
    return index == 0 || index + 2 >= extent || random_below(random_bits(layout_seed + extent, index), extent) < 6;
  }

  double with_outliers(double value, const Place& place) const {
    const Bits form = place.of_row % 4;
    if (form == 0) return value - smaller(huge, 1e5);
    if (form == 1) return value + smaller(huge, 1e3);
    if (place.column != some_column(place)) return value;
    const double size = huge * (1 + to_fraction(place.own)) * power_of_two(-static_cast<int>((place.of_row >> 8) % 8));
    return form == 2 ? size : -size;
  }

  /// A prefix, a suffix, both, all but one, the whole row, or nothing.
  bool is_masked(const Place& place) const {
    const Bits form = place.of_row % 8;
    const Bits first = some_column(place);
    const Bits second = some_column(place, 1);
    if (form < 3) return place.column < first;
    if (form == 3) return place.column > first;
    if (form == 4) return (place.column < first) == (place.column <= second);
    return form == 5 ? place.column != first : form == 6;
  }

  /// Where there are rows enough, half of them stay as they are.
  double with_non_finite(double value, const Place& place) const {
    const Bits form = place.of_row % (rows > 1 ? 10 : 5);
    const bool is_chosen = place.column == some_column(place);
    if (form == 0 || (form == 1 && is_chosen) || (form == 2 && place.column >= some_column(place)))
      return not_a_number();
    return form == 3 && is_chosen ? infinity() : form == 4 && is_chosen ? -infinity() : value;
  }
};

/// Copies to another type, multiplying by `factor`. One element in `one_in`, a power of two, is also moved by a
/// random share whose standard deviation is `noise`.
struct Convert {
  static constexpr bool kTallies = false;

  Elements from;
  Elements to;
  double factor = 1;
  double noise = 0;
  Bits one_in = 1;
  Bits seed = 0;

  void operator()(Bits i, Tally& /*tally*/) const {
    const Bits bits = noise != 0 ? random_bits(seed, i) : 0;
    const double share = (bits & (one_in - 1)) == 0 ? noise * 3.4641016 * (to_fraction(bits) - 0.5) : 0;
    to.set(i, from.get(i) * (factor + share));
  }
};

/// Moves values as a rounding might: zero stays zero, and without `by_place` equal values stay equal. Each moves by a
/// share of itself, which is the sum of `common` and of random parts of up to `by_value` and, for its row and for its
/// column, `by_place`.
struct Perturbation {
  double common = 0;
  double by_value = 0;
  double by_place = 0;
  Bits seed = 0;
  /// Smaller values move as far as one of this size, as they do when they are added to something.
  double least = 0;
  /// The domain, which none may leave.
  double low = -infinity();
  double high = infinity();
  /// The results are values of this type.
  Type type = Type::f64;
  /// Of the 53 bits of a value, so many are first rounded away; or cut off, as tensor cores do.
  int dropped_bits = 0;
  bool truncates = false;

  double shortened(double value) const {
    const Bits step = Bits{1} << dropped_bits;
    return same_bits<double>((same_bits<Bits>(value) + (truncates ? 0 : step / 2)) & ~(step - 1));
  }

  double operator()(double value, Bits row = 0, Bits column = 0) const {
    if (value == 0 || !is_finite(value)) return value;
    const auto part = [&](Bits kind, Bits key) { return 2 * to_fraction(random_bits(seed + kind, key)) - 1; };
    const double share =
        common + by_value * part(0, same_bits<Bits>(fabs(value))) + by_place * (part(1, row) + part(2, column));
    const double moved = shortened(value) + (value > 0 ? share : -share) * larger(fabs(value), least);
    const double largest = format_of(type).largest;
    return decode(type, encode(type, larger(larger(low, -largest), smaller(moved, smaller(high, largest)))));
  }

  Perturbation reversed() const {
    return {-common, -by_value, -by_place, seed, least, low, high, type, dropped_bits, truncates};
  }
};

/// Copies to another type, with a perturbation.
struct Perturb {
  static constexpr bool kTallies = false;

  Elements from;
  Elements to;
  Bits columns;
  Perturbation perturbation;

  void operator()(Bits i, Tally& /*tally*/) const { to.set(i, perturbation(from.get(i), i / columns, i % columns)); }
};

}  // namespace hone
