// A rough sheet that is wound around a torus many times, so that its edges are not much shorter than its coordinates.
// Each square of its grid is cut along a random diagonal.
#include <hone/reference.hpp>

static int number_of(unsigned long seed, long point, int vertices, int shuffled) {
  return shuffled != 0 ? hone::scattered(seed, point, vertices) : static_cast<int>(point);
}

// hone: each i < along, j < across
void place(long i, long j, unsigned long seed, real* positions, long across, int vertices, int shuffled) {
  const auto jitter = [&](int axis) { return 0.5 * hone::random_fraction(~seed, 3 * (i * across + j) + axis); };
  const double around = 0.15 * (static_cast<double>(i) + jitter(0)), over = 0.4 * (static_cast<double>(j) + jitter(1));
  const double tube = 3 + jitter(2);
  real* position = positions + 3L * number_of(seed, i * across + j, vertices, shuffled);
  position[0] = (8 + tube * cos(over)) * cos(around);
  position[1] = (8 + tube * cos(over)) * sin(around);
  position[2] = tube * sin(over);
}

// hone: each i < along - 1, j < across - 1
void cut(long i, long j, unsigned long seed, int* corners, long across, int vertices, int shuffled) {
  const long square = i * (across - 1) + j, first = i * across + j;
  const long points[] = {first, first + 1, first + across + 1, first + across};
  const int turn = hone::random_below(seed, square + 2, 4);
  for (int k = 0; k < 6; ++k)
    corners[6 * square + k] = number_of(seed, points[(turn + k / 3 * 2 + k % 3) % 4], vertices, shuffled);
}
