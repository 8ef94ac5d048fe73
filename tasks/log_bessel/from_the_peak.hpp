// The power series I_v(x) = sum of (x / 2)^(2 k + v) / (k! Gamma(k + v + 1)), in units of its largest term. Those that
// matter lie within a few times sqrt(x) of that.
#include <hone/portable.hpp>

template <class Real>
HONE_PORTABLE Real log_bessel_from_the_peak(Real v, Real x) {
  const Real quarter_square = x * x / 4, peak = floor((sqrt(v * v + x * x) - v) / 2), negligible = 1e-18;
  Real others = 0, term = 1;
  for (long k = static_cast<long>(peak) + 1; term > negligible; ++k)
    others += term *= quarter_square / (Real(k) * (Real(k) + v));
  term = 1;
  for (auto k = static_cast<long>(peak); k > 0 && term > negligible; --k)
    others += term *= Real(k) * (Real(k) + v) / quarter_square;
  return (2 * peak + v) * log(x / 2) - lgamma(peak + 1) - lgamma(peak + v + 1) + log1p(others);
}
