// Vectors of doubles, and their functions. The logarithms are for positive numbers that are neither subnormal nor infinite.
#include <cmath>

constexpr int kLanes = 4;
using Doubles = double __attribute__((vector_size(kLanes * sizeof(double))));
using Words = unsigned long __attribute__((vector_size(sizeof(Doubles))));

inline Doubles sqrt(Doubles x) {
  for (int lane = 0; lane < kLanes; ++lane) x[lane] = std::sqrt(x[lane]);
  return x;
}

// The plain `lgamma` leaves the sign in a global, which all cores would write.
inline Doubles lgamma(Doubles x) {
  for (int lane = 0, sign = 0; lane < kLanes; ++lane) x[lane] = lgamma_r(x[lane], &sign);
  return x;
}

// With x = 2^e m and m within a factor sqrt(2) of 1, log(m) is 2 atanh((m - 1) / (m + 1)), whose series is short.
inline Doubles log(Doubles x) {
  constexpr unsigned long kOne = 0x3ffUL << 52, kRootOfHalf = 0x3fe6a09e667f3bcd, kTwoTo52 = 0x433UL << 52;
  const Words bits = reinterpret_cast<Words>(x), biased = (bits + (kOne - kRootOfHalf)) >> 52;
  const Doubles e = reinterpret_cast<Doubles>(biased | kTwoTo52) - (0x1p52 + 1023);
  const Doubles m = reinterpret_cast<Doubles>(bits - (biased << 52) + kOne), s = (m - 1) / (m + 1);
  Doubles later_terms = {};
  for (int power = 21; power > 1; power -= 2) later_terms = (later_terms + 1.0 / power) * (s * s);
  return e * M_LN2 + 2 * (s + s * later_terms);
}

// The second term makes up for the rounding of the sum.
inline Doubles log1p(Doubles x) {
  const Doubles sum = 1 + x;
  return log(sum) + (x - (sum - 1)) / sum;
}
