// The cores take elements by turns, since the two methods differ in cost.
//
// hone: tune PER_TURN = 4096, 512
#include "expansions.hpp"

extern "C" void log_bessel(double* y, const double* v, const double* x, int n) {
#pragma omp parallel for schedule(dynamic, PER_TURN)
  for (int i = 0; i < n; ++i) y[i] = is_near_origin(v[i], x[i]) ? by_series(v[i], x[i]) : by_expansion(v[i], x[i]);
}
