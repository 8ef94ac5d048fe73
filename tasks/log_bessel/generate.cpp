// Both are spread evenly over six powers of ten. A quarter of the orders are whole numbers, many of them 0.
#include <hone/reference.hpp>

// hone: each i < n
void generate(long i, unsigned long seed, real* v, real* x) {
  const auto draw = [&](int stream) { return hone::random_fraction(seed, 3 * i + stream); };
  x[i] = pow(10.0, 6 * draw(0) - 2);
  v[i] = pow(10.0, 6 * draw(1) - 2);
  if (draw(2) < 0.25) v[i] = floor(v[i]);
}
