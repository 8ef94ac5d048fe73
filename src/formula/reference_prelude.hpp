// Stands before a reference that is written from a formula: include/hone/math.hpp's names, in their plainest form.
namespace math {

template <class A, class B>
auto maximum(A a, B b) {
  return a > b || a != a ? a : b;
}

template <class A, class B>
auto minimum(A a, B b) {
  return a < b || a != a ? a : b;
}

inline long clamp_index(long subscript, long extent) { return maximum(minimum(subscript, extent - 1), 0L); }

inline long floor_divide(long a, long b) { return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0); }
inline long floor_remainder(long a, long b) { return b == 0 ? 0 : a - floor_divide(a, b) * b; }

inline long truncated(double x) { return fabs(x) < 0x1p63 ? static_cast<long>(x) : 0; }

/// To a format with so many bits after the point. One without infinities saturates.
inline real rounded(double x, int fraction_bits, int min_exponent, double largest, bool saturates) {
  int exponent = 0;
  frexp(x, &exponent);
  const int shift = fraction_bits - maximum(exponent - 1, min_exponent);
  const double nearest = ldexp(rint(ldexp(x, shift)), -shift);
  return fabs(nearest) > largest ? copysign(saturates ? largest : double{INFINITY}, x) : nearest;
}

/// A sum in f32, as another order of its terms may round it: every other one that has used its last bits moves by an ulp.
/// A later difference may cancel exactly in the reference's order alone, which would hide how it magnifies rounding.
inline real in_any_order(real sum, long place) {
  if (sizeof(real) > sizeof(float) || !(fabs(sum) < 0x1p127)) return sum;
  int exponent = 0;
  const auto digits = static_cast<long>(ldexp(frexp(sum, &exponent), 24));
  return digits % 256 != 0 && (digits / 2 + place) % 2 != 0 ? ldexp(static_cast<real>(digits ^ 1), exponent - 24) : sum;
}

template <class Value, class Position>
struct Extreme {
  Value value;
  Position position;
};

/// The first NaN wins, or else the first of the extreme values.
template <bool kIsMax>
struct FirstExtreme {
  template <class Best, class Value>
  static void take(Best& best, Value value, long position) {
    if (best.value != best.value || (kIsMax ? value <= best.value : value >= best.value)) return;
    best.value = value;
    best.position = position;
  }
};

using ArgMax = FirstExtreme<true>;
using ArgMin = FirstExtreme<false>;

}  // namespace math
