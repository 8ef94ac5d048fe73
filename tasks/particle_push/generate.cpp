#include <hone/reference.hpp>

// Each has drifted by up to a cell from its own.
//
// hone: each i < particles
void place(long i, unsigned long seed, real* positions, long particles, long nx, long ny, int sorted) {
  const long cell = sorted != 0 ? i * nx * ny / particles : hone::random_below(seed, 3 * i, nx * ny);
  const long own[] = {cell % nx, cell / nx};
  for (int axis = 0; axis < 2; ++axis)
    positions[2 * i + axis] = static_cast<double>(own[axis]) + 3 * hone::random_fraction(seed, 3 * i + 1 + axis) - 1;
}
