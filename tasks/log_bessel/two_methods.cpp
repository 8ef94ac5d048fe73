// A core sorts a tile's elements by their method, so that the lanes of a vector all take the same one.
//
// hone: tune TILE = 1024, 256, 4096
#include <algorithm>

#include "doubles.hpp"
#include "expansions.hpp"

// Lanes past the end repeat the last element.
static Doubles gather(const double* values, const int* places, int count) {
  Doubles lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = values[places[std::min(lane, count - 1)]];
  return lanes;
}

template <Doubles kMethod(Doubles, Doubles)>
static void evaluate(double* y, const double* v, const double* x, const int* places, int count) {
  for (; count > 0; count -= kLanes, places += kLanes) {
    const Doubles results = kMethod(gather(v, places, count), gather(x, places, count));
    for (int lane = 0; lane < std::min(kLanes, count); ++lane) y[places[lane]] = results[lane];
  }
}

extern "C" void log_bessel(double* y, const double* v, const double* x, int n) {
#pragma omp parallel for schedule(dynamic)
  for (int first = 0; first < n; first += TILE) {
    const int count = std::min(TILE, n - first);
    // Those near the origin fill it from its front, and the others from its back.
    int places[TILE], near = 0;
    for (int i = 0; i < count; ++i) {
      places[near] = places[count - 1 - (i - near)] = first + i;
      near += is_near_origin(v[first + i], x[first + i]);
    }
    evaluate<by_series>(y, v, x, places, near);
    evaluate<by_expansion>(y, v, x, places + near, count - near);
  }
}
