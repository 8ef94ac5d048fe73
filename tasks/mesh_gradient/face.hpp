// What one face adds to the gradient at each of its corners: half of its unit normal, crossed with the opposite edge.
#include <hone/portable.hpp>

template <class Real>
struct Vector {
  Real x, y, z;

  HONE_PORTABLE Vector operator-(Vector other) const { return {x - other.x, y - other.y, z - other.z}; }
  HONE_PORTABLE Vector cross(Vector b) const { return {y * b.z - z * b.y, z * b.x - x * b.z, x * b.y - y * b.x}; }
};

// Calls `add(vertex, its share)` three times.
template <class Real, class Add>
HONE_PORTABLE void differentiate(const int* corners, const Real* positions, Real tension, Add add) {
  Vector<Real> points[3];
  for (int k = 0; k < 3; ++k) {
    const Real* position = positions + 3L * corners[k];
    points[k] = {position[0], position[1], position[2]};
  }
  const Vector<Real> normal = (points[1] - points[0]).cross(points[2] - points[0]);
  const Real squared = normal.x * normal.x + normal.y * normal.y + normal.z * normal.z;
  const Real factor = squared > 0 ? tension / (2 * sqrt(squared)) : 0;
  const Vector<Real> scaled = {factor * normal.x, factor * normal.y, factor * normal.z};
  for (int k = 0; k < 3; ++k) add(corners[k], scaled.cross(points[(k + 2) % 3] - points[(k + 1) % 3]));
}
