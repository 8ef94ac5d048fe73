// The sweeps that look at what a run has left.
#pragma once

#include "backend/sweeps/tolerance.hpp"

namespace hone {

/// Sums up an array, and looks for finite values beyond `largest`. An element of all ones counts as unwritten.
struct Survey {
  static constexpr bool kTallies = true;

  Elements values;
  double largest;

  void operator()(Bits i, Tally& tally) const {
    const double value = values.get(i);
    if (!is_finite(value)) {
      ++tally.not_finite;
      if (value != value) ++tally.not_numbers;
      if (values.bits(i) == ~0ULL >> (64 - 8 * size_of(values.type))) ++tally.unwritten;
      return;
    }
    if (fabs(value) > largest) return tally.note(i, 0);
    tally.sum += value;
    tally.squares += value * value;
    tally.peak = larger(tally.peak, fabs(value));
  }
};

/// Looks for wrong elements, and measures the errors of all. Infinities must be equal; NaN matches NaN.
struct Compare {
  static constexpr bool kTallies = true;

  Elements got;
  Bounds bounds;
  Bits columns;
  /// The bits that an element had before the run.
  Bits poison;

  void operator()(Bits i, Tally& tally) const {
    const double value = got.get(i);
    const double truth = bounds.truth.get(i);
    if (!bounds.margin.counts(truth) || bounds.is_exempt(i)) return;
    const double allowed = bounds.allowed(i);
    if (is_finite(truth) && is_finite(value)) measure(fabs(value - truth), fabs(truth), allowed, tally);
    // A double cannot tell all large integers apart.
    const bool is_exact = !is_floating(got.type) && allowed == 0;
    if (is_exact ? got.bits(i) == bounds.truth.bits(i) : agree(value, truth, allowed)) return;
    tally.note(i, i % columns);
    if (got.bits(i) == poison) ++tally.unwritten;
    if (!is_finite(value)) ++tally.not_finite;
  }

  static void measure(double error, double size, double allowed, Tally& tally) {
    tally.squares += size * size;
    tally.error_squares += error * error;
    tally.peak = larger(tally.peak, error);
    if (error > tally.peak_relative * larger(size, allowed)) tally.peak_relative = error / larger(size, allowed);
    if (error > tally.peak_of_allowed * allowed) tally.peak_of_allowed = error / allowed;
  }

  bool agree(double value, double truth, double allowed) const {
    const double largest = format_of(got.type).largest;
    if (truth != truth) return value != value;
    if (!is_finite(truth)) return value == truth || (bounds.margin.equates_masks && truth < 0 && value == -largest);
    if (is_finite(value)) return fabs(value - truth) <= allowed;
    return value * truth > 0 && fabs(truth) + allowed > largest;
  }
};

/// Works on the elements that lie in a tensor's gaps. Without `from`, it poisons them. With it, it looks for those that
/// are no longer poison, and gives each the value that `from` has at an element in use.
struct FillGaps {
  static constexpr bool kTallies = true;

  /// Of every `period` elements, the first `used` are in use.
  struct Gap {
    Bits period = 1;
    Bits used = 1;

    Bits wrapped(Bits i) const { return used > 0 ? i - i % period + i % period % used : i; }
    bool holds(Bits i) const { return i % period >= used; }
  };

  Elements values;
  Elements from;
  Bits poison;
  Gap gaps[3];

  void operator()(Bits i, Tally& tally) const {
    if (!gaps[0].holds(i) && !gaps[1].holds(i) && !gaps[2].holds(i)) return;
    if (from.data == nullptr) return values.set_bits(i, poison);
    if (values.bits(i) != poison) tally.note(i, 0);
    const Bits source = gaps[2].wrapped(gaps[1].wrapped(gaps[0].wrapped(i)));
    if (gaps[0].used == 0 || gaps[1].used == 0 || gaps[2].used == 0) return values.set_bits(i, 0);
    from.type == values.type ? values.set_bits(i, from.bits(source)) : values.set(i, from.get(source));
  }
};

/// For each 8 bytes of a block of memory: digests those in [begin, end), and looks for others that are not `poison`.
struct Inspect {
  static constexpr bool kTallies = true;

  const Bits* words;
  Bits begin;
  Bits end;
  Bits poison;
  /// Secret, so that no kernel can aim for a digest.
  Bits key;

  /// A mask of those bytes of the word at `at` that lie before `limit`.
  static Bits bytes_before(Bits limit, Bits at) {
    return limit <= at ? 0 : limit - at >= 8 ? ~0ULL : (1ULL << 8 * (limit - at)) - 1;
  }

  void operator()(Bits i, Tally& tally) const {
    const Bits at = 8 * i;
    const Bits data = bytes_before(end, at) & ~bytes_before(begin, at);
    if (data != 0) tally.digest += scramble((words[i] & data) ^ (key + (at - begin) * 0x9e3779b97f4a7c15));
    if (((words[i] ^ poison) & ~data) != 0) tally.note(at, 0);
  }
};

}  // namespace hone
