// log I_v(x) by the power series near the origin, and by Debye's uniform expansion elsewhere (DLMF 10.25.2 and 10.41.3).
// `Real` is a double, or a vector of them.
#include <hone/portable.hpp>

// At this distance from the origin, the first term that the expansion leaves out is below 2e-15. Ten times as
// far out, six terms are enough.
constexpr double kNear = 30, kFar = 300;
constexpr int kTerms = 13;

HONE_PORTABLE bool is_near_origin(double v, double x) { return v * v + x * x < kNear * kNear; }

HONE_PORTABLE bool in_any_lane(bool condition) { return condition; }

template <class Conditions>
HONE_PORTABLE bool in_any_lane(Conditions conditions) {
  long found = 0;
  for (unsigned lane = 0; lane < sizeof conditions / sizeof found; ++lane) found |= conditions[lane];
  return found != 0;
}

// The terms after the first, in units of it. They are summed over a common denominator, so that there is one division.
template <class Real>
HONE_PORTABLE Real series(Real v, Real x) {
  Real later_terms = {}, power = later_terms + 1, denominator = power;
  Real factor = {}, rise = v - 1;  // The factor of term k is k (k + v).
  do {
    for (int unchecked = 0; unchecked < 3; ++unchecked) {
      factor += rise += 2;
      power *= x * x / 4;
      denominator *= factor;
      later_terms = later_terms * factor + power;
    }
  } while (in_any_lane(power > 1e-17 * later_terms));
  return later_terms / denominator;
}

template <class Real>
HONE_PORTABLE Real by_series(Real v, Real x) {
  return (in_any_lane(v != 0) ? v * log(x / 2) - lgamma(v + 1) : Real{}) + log1p(series(v, x));
}

// Debye's polynomial k is the sum over j of of[k][j] t^(k + 2 j). Each follows from the last (DLMF 10.41.9).
struct Polynomials {
  double of[kTerms][kTerms] = {{1}};

  HONE_PORTABLE constexpr Polynomials() {
    for (int k = 0; k + 1 < kTerms; ++k) {
      for (int j = 0; j <= k; ++j) {
        const double degree = k + 2 * j;
        of[k + 1][j] += of[k][j] * (degree / 2 + 1 / (8 * (degree + 1)));
        of[k + 1][j + 1] -= of[k][j] * (degree / 2 + 5 / (8 * (degree + 3)));
      }
    }
  }
};

// Horner's rule in t^2 = (v / r)^2 for each polynomial, from its coefficient kJ on.
template <int kK, int kJ = 0, class Real>
HONE_PORTABLE Real polynomial(Real t_squared) {
  constexpr double kCoefficient = Polynomials().of[kK][kJ];
  if constexpr (kJ < kK) return kCoefficient + t_squared * polynomial<kK, kJ + 1>(t_squared);
  return Real{} + kCoefficient;
}

// And in 1 / r over the polynomials from kK on.
template <int kK = 0, class Real>
HONE_PORTABLE Real correction(Real t_squared, Real inverse) {
  if (kK == 6 && !in_any_lane(inverse > 1 / kFar)) return Real{};
  if constexpr (kK + 1 < kTerms) return polynomial<kK>(t_squared) + inverse * correction<kK + 1>(t_squared, inverse);
  return polynomial<kK>(t_squared);
}

// The square of the factor before the exponential, at the distance r from the origin.
template <class Real>
HONE_PORTABLE Real expansion(Real v, Real r) {
  constexpr double kTwoPi = 6.283185307179586;
  const Real inverse = 1 / r, sum = correction(v * inverse * v * inverse, inverse);
  return sum * sum * inverse * (1 / kTwoPi);
}

template <class Real>
HONE_PORTABLE Real by_expansion(Real v, Real x) {
  const Real r = sqrt(v * v + x * x);
  return r + (in_any_lane(v != 0) ? v * log(x / (v + r)) : Real{}) + log(expansion(v, r)) / 2;
}
