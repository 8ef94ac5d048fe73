// The arithmetic of generated kernels, for the CPU and for CUDA. NaN is treated as PyTorch treats it. The functions of
// floats are a few ulp off at most; on the CPU they have no branches, so that loops over them are vectorised.
//
// `hone::math` has exp, expm1, log, log1p, tanh, erf, rsqrt, divide, maximum and minimum. `assign(element, value)` stores
// a float into a narrow type, and on the CPU `select(condition, a, b)` chooses without a branch.
#ifndef HONE_MATH_HPP
#define HONE_MATH_HPP

#ifndef __CUDACC_RTC__
#include <math.h>
#endif

#ifdef __CUDACC__
#define HONE_INLINE __device__ __forceinline__
#define HONE_UNROLL _Pragma("unroll")
#else
#define HONE_INLINE [[gnu::always_inline]] inline
#define HONE_UNROLL _Pragma("GCC unroll 32")
#endif

namespace hone::math {

/// NaN if either is, as with `minimum`.
template <class A, class B>
HONE_INLINE auto maximum(A a, B b) {
  const decltype(a + b) first = a, second = b;
  return ((first > second) | (first != first)) ? first : second;  // NOLINT(misc-redundant-expression)
}

template <class A, class B>
HONE_INLINE auto minimum(A a, B b) {
  const decltype(a + b) first = a, second = b;
  return ((first < second) | (first != first)) ? first : second;  // NOLINT(misc-redundant-expression)
}

#if __CUDA_ARCH__ >= 800
HONE_INLINE float maximum(float a, float b) {
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

HONE_INLINE float minimum(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
#elif !defined(__CUDACC__)
template <class To, class From>
HONE_INLINE To bits_as(From value) {
  To same;
  __builtin_memcpy(&same, &value, sizeof same);
  return same;
}

/// `condition ? a : b`, but GCC does not move the work for either into a branch.
HONE_INLINE float select(bool condition, float a, float b) {
  const unsigned mask = -static_cast<unsigned>(condition);
  return bits_as<float>((bits_as<unsigned>(a) & mask) | (bits_as<unsigned>(b) & ~mask));
}

// NOLINTBEGIN(misc-redundant-expression)
HONE_INLINE float maximum(float a, float b) { return select(a != a, a, a > b ? a : b); }
HONE_INLINE float minimum(float a, float b) { return select(a != a, a, a < b ? a : b); }
// NOLINTEND(misc-redundant-expression)
#endif

/// A product as it is rounded. The compiler would otherwise fuse it with a sum that follows.
template <class Real>
HONE_INLINE Real unfused(Real product) {
  return product + 0;
}

/// `a / b` without a branch, and exact wherever that is a float. `reciprocal` is `1 / b`, rounded to nearest.
HONE_INLINE float refined_quotient(float a, float b, float reciprocal) {
  const float quotient = a * reciprocal, rest = ::fmaf(-quotient, b, a);
  return ((rest != 0) & (::fabsf(rest) < INFINITY)) ? ::fmaf(rest, reciprocal, quotient) : quotient;
}

/// The nearest subscript that a dimension has.
template <class Subscript, class Extent>
HONE_INLINE auto clamp_index(Subscript subscript, Extent extent) {
  return maximum(minimum(subscript, extent - 1), 0);
}

/// Rounds down. With a divisor of 0, this and `floor_remainder` give 0.
template <class A, class B>
HONE_INLINE auto floor_divide(A a, B b) {
  return b == 0 ? 0 : b == -1 ? -long{a} : long{a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0)};
}

template <class A, class B>
HONE_INLINE auto floor_remainder(A a, B b) {
  return b == 0 ? 0 : a - floor_divide(a, b) * b;
}

/// Towards zero. What the type cannot hold gives 0. For a float's last byte an `int` is enough, and is faster.
template <class Whole = long, class Real>
HONE_INLINE Whole truncated(Real x) {
  return ::fabs(x) < Real(1UL << (8 * sizeof(Whole) - 1)) ? static_cast<Whole>(x) : 0;
}

template <class Narrow, class Real>
HONE_INLINE float rounded_to(Real x) {
  return static_cast<float>(Narrow(static_cast<float>(x)));
}

/// For an element of a narrow type. A temporary in the loop itself would keep GCC from vectorising it.
template <class Narrow, class Real>
HONE_INLINE void assign(Narrow& element, Real value) {
#ifdef __CUDACC__
  element = Narrow(static_cast<float>(value));
#else
  element.bits = Narrow(static_cast<float>(value)).bits;
#endif
}

// clang-format off
struct Add { template <class Value> HONE_INLINE Value operator()(Value a, Value b) const { return a + b; } };
struct Multiply { template <class Value> HONE_INLINE Value operator()(Value a, Value b) const { return a * b; } };
struct Maximum { template <class Value> HONE_INLINE Value operator()(Value a, Value b) const { return maximum(a, b); } };
struct Minimum { template <class Value> HONE_INLINE Value operator()(Value a, Value b) const { return minimum(a, b); } };
// clang-format on

/// The best value so far, and where it is. One that has seen no better value than its start names position 0.
template <class Value, class Position>
struct Extreme {
  Value value;
  Position position;
};

/// The first NaN wins, or else the first of the extreme values, in whatever order they come.
template <bool kIsMax>
struct FirstExtreme {
  template <class Best, class Value, class Position>
  HONE_INLINE static void take(Best& best, Value value, Position position) {
    const bool is_nan = value != value, was_nan = best.value != best.value;  // NOLINT(misc-redundant-expression)
    const bool is_better = (kIsMax ? value > best.value : value < best.value) | (is_nan & !was_nan);
    const bool wins = is_better | (((value == best.value) | (is_nan & was_nan)) & (position < best.position));
    best.value = wins ? value : best.value;
    best.position = wins ? position : best.position;
  }

  template <class Best>
  HONE_INLINE Best operator()(Best a, Best b) const {
    take(a, b.value, b.position);
    return a;
  }
};

using ArgMax = FirstExtreme<true>;
using ArgMin = FirstExtreme<false>;

// clang-format off
HONE_INLINE double divide(double a, double b) { return a / b; }
HONE_INLINE double rsqrt(double x) { return 1 / ::sqrt(x); }
HONE_INLINE double exp(double x) { return ::exp(x); }
HONE_INLINE double expm1(double x) { return ::expm1(x); }
HONE_INLINE double log(double x) { return ::log(x); }
HONE_INLINE double log1p(double x) { return ::log1p(x); }
HONE_INLINE double tanh(double x) { return ::tanh(x); }
HONE_INLINE double erf(double x) { return ::erf(x); }
// clang-format on

/// `first + x * (second + x * (...))`.
template <class... Others>
HONE_INLINE float polynomial(float x, float first, Others... others) {
  if constexpr (sizeof...(others) == 0) {
    return first;
  } else {
    return first + x * polynomial(x, others...);
  }
}

#ifdef __CUDACC__

/// Over the whole range, unlike `__fdividef`.
HONE_INLINE float divide(float a, float b) {
  asm("div.full.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

/// Subnormal results are 0.
HONE_INLINE float exp(float x) {
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.44269504F));
  return x;
}

/// One instruction, good to 11 bits.
HONE_INLINE float coarse_tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

/// This and `rough_erf` are good to 14 bits in half the instructions. Their distance from 1 keeps its digits.
HONE_INLINE float rough_tanh(float x) {
  return ::fabsf(x) >= 0x1p-7F ? ::copysignf(1 - __fdividef(2, exp(2 * ::fabsf(x)) + 1), x) : x;
}

/// The polynomial gives the binary logarithm of 1 - erf.
HONE_INLINE float rough_erf(float x) {
  const float a = ::fminf(::fabsf(x), 4);
  float rest = a * polynomial(a, -1.6279161F, -0.91811115F, -0.15018868F, 0.031738658F, -0.00418709F, 0.00024959835F);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(rest));
  return ::fabsf(x) >= 0x1p-7F ? ::copysignf(1 - rest, x) : 1.1283792F * x;
}

// clang-format off
HONE_INLINE float rsqrt(float x) { return ::rsqrtf(x); }
HONE_INLINE float expm1(float x) { return ::expm1f(x); }
HONE_INLINE float log(float x) { return ::logf(x); }
HONE_INLINE float log1p(float x) { return ::log1pf(x); }
HONE_INLINE float tanh(float x) { return ::tanhf(x); }
HONE_INLINE float erf(float x) { return ::erff(x); }
// clang-format on

#else

HONE_INLINE float divide(float a, float b) { return a / b; }
HONE_INLINE float rsqrt(float x) { return 1 / ::sqrtf(x); }

/// For |x| up to ln(2) / 2.
HONE_INLINE float small_expm1(float x) {
  return x + x * x * polynomial(x, 0.5F, 0.166666667F, 0.0416664649F, 0.00833329847F, 0.00139336504F, 0.000198992851F);
}

/// It is 2^n exp(r), where n is whole and |r| <= ln(2) / 2. Results below 2^-125 are 0.
HONE_INLINE float exp(float x) {
  // Adding this rounds to a whole number, and leaves the biased exponent of 2^(n - 1) in the low bits.
  constexpr float kRounder = 0x1.8p23F + 126;
  const float bounded = select(x < -87.3F, -87.3F, select(x > 89, 89, x));
  const float rounded = bounded * 1.44269504F + kRounder;
  const float n = rounded - kRounder;
  const float r = bounded - n * 0.693359375F + n * 2.12194440e-4F;  // ln(2) in two parts, the first product exact.
  return (2 + 2 * small_expm1(r)) * bits_as<float>(bits_as<unsigned>(rounded) << 23);
}

HONE_INLINE float expm1(float x) {
  const float near_zero = small_expm1(x), elsewhere = exp(x) - 1;
  return select(::fabsf(x) < 0.3466F, near_zero, elsewhere);
}

/// It is n ln(2) + 2 atanh((m - 1) / (m + 1)), where x = 2^n m and m is within a factor of sqrt(2) from 1.
HONE_INLINE float log(float x) {
  const bool is_subnormal = x < 0x1p-126F;
  const auto bits = bits_as<unsigned>(x * select(is_subnormal, 0x1p23F, 1));
  const int n = static_cast<int>(bits - 0x3f3504f3) >> 23;
  const auto m = bits_as<float>(bits - (static_cast<unsigned>(n) << 23));
  const float s = (m - 1) / (m + 1);
  const float finite = (static_cast<float>(n) - select(is_subnormal, 23, 0)) * 0.693147181F +
                       s * polynomial(s * s, 2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9);
  const float special = select(x == 0, -INFINITY, select(x > 0, x, NAN));
  return select((x > 0) & (x < INFINITY), finite, special);
}

/// The second term makes up for the rounding of the sum.
HONE_INLINE float log1p(float x) {
  const float sum = 1 + x, correction = (x - (sum - 1)) / sum;
  return log(sum) + select((sum > 0) & (sum < 0x1p24F), correction, 0);
}

HONE_INLINE float tanh(float x) {
  const float t = expm1(-2 * ::fabsf(x));
  return ::copysignf(t / (t + 2), x);
}

/// From 1 on, a polynomial gives the logarithm of 1 - erf.
HONE_INLINE float erf(float x) {
  const float a = ::fabsf(x), bounded = select(a > 4, 4, a);
  const float near_zero = a * polynomial(a * a, 1.12837917F, -0.376126269F, 0.112835975F, -0.0268543288F,
                                         0.00518931194F, -0.0008018855F, 7.88249712e-05F);
  const float elsewhere =
      1 - exp(polynomial(bounded, 0.000303212977F, -1.13016668F, -0.631937094F, -0.109978245F, 0.0263647174F,
                         -0.00474022235F, 0.000592769539F, -4.55906226e-05F, 1.61406161e-06F));
  return ::copysignf(select(a < 1, near_zero, elsewhere), x);
}

#endif

/// The largest of some numbers x, and the sum of exp(x - largest), found in one pass.
template <class Real>
struct RunningExps {
  Real largest, sum;

  template <int kCount>
  HONE_INLINE void add(const Real (&values)[kCount]) {
    Real larger = largest;
    HONE_UNROLL
    for (int i = 0; i < kCount; ++i) larger = maximum(larger, values[i]);
    const Real centre = centre_for(larger);
    sum *= exp(largest - centre);
    largest = larger;
    HONE_UNROLL
    for (int i = 0; i < kCount; ++i) sum += exp(values[i] - centre);
  }

  /// NaN if the largest is infinite, as it would be in two passes.
  HONE_INLINE Real total() const { return sum + 0 * largest; }

  /// Minus infinity less itself would be NaN, and later numbers may be finite.
  HONE_INLINE static Real centre_for(Real largest) { return largest == -INFINITY ? 0 : largest; }
};

struct MergeExps {
  template <class Real>
  HONE_INLINE RunningExps<Real> operator()(RunningExps<Real> a, RunningExps<Real> b) const {
    const Real largest = maximum(a.largest, b.largest), centre = a.centre_for(largest);
    return {largest, a.sum * exp(a.largest - centre) + b.sum * exp(b.largest - centre)};
  }
};

}  // namespace hone::math

#endif
