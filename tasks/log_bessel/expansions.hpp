// log I_v(x) by the power series near the origin, and by Debye's uniform expansion elsewhere (DLMF 10.25.2 and 10.41.3).
#include <hone/portable.hpp>

// At this distance from the origin, the first term that the expansion leaves out is below 2e-15.
constexpr double kNear = 30;
constexpr int kTerms = 13;

HONE_PORTABLE bool is_near_origin(double v, double x) { return v * v + x * x < kNear * kNear; }

// The terms are summed over a common denominator, so that there is one division.
HONE_PORTABLE double by_series(double v, double x) {
  double power = 1, denominator = 1, later_terms = 0, k = 0;
  do {
    k += 1;
    const double factor = k * (k + v);
    power *= x * x / 4;
    denominator *= factor;
    later_terms = later_terms * factor + power;
  } while (power > 1e-17 * later_terms);
  return (v == 0 ? 0 : v * log(x / 2) - lgamma(v + 1)) + log1p(later_terms / denominator);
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
template <int kK, int kJ = 0>
HONE_PORTABLE double polynomial(double t_squared) {
  constexpr double kCoefficient = Polynomials().of[kK][kJ];
  if constexpr (kJ < kK) return kCoefficient + t_squared * polynomial<kK, kJ + 1>(t_squared);
  return kCoefficient;
}

// And in 1 / r over the polynomials from kK on. Ten times as far out, six of them are enough.
template <int kK = 0>
HONE_PORTABLE double correction(double t_squared, double inverse) {
  if (kK == 6 && inverse < 0.1 / kNear) return 0;
  if constexpr (kK + 1 < kTerms) return polynomial<kK>(t_squared) + inverse * correction<kK + 1>(t_squared, inverse);
  return polynomial<kK>(t_squared);
}

HONE_PORTABLE double by_expansion(double v, double x) {
  constexpr double kTwoPi = 6.283185307179586;
  const double r = sqrt(v * v + x * x), inverse = 1 / r, sum = correction(v * inverse * v * inverse, inverse);
  return r + (v == 0 ? 0 : v * log(x / (v + r))) + log(sum * sum * inverse * (1 / kTwoPi)) / 2;
}
