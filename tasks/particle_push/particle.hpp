// One particle's step, and the nodes around it.
#include <hone/portable.hpp>

template <class Real>
struct alignas(2 * sizeof(Real)) Pair {
  Real x, y;
};

struct Mesh {
  int nx, ny;

  HONE_PORTABLE static int wrapped(int i, int n) { return i >= 0 && i < n ? i : (i % n + n) % n; }
  HONE_PORTABLE int node(int col, int row) const { return wrapped(row, ny) * nx + wrapped(col, nx); }
};

// Calls `visit(col, row, weight)` four times. The nodes may lie beyond the mesh.
template <class Real, class Visit>
HONE_PORTABLE void for_each_node(Pair<Real> position, Visit visit) {
  const Real left = floor(position.x), top = floor(position.y), across = position.x - left, down = position.y - top;
  for (int k = 0; k < 4; ++k) {
    const Real weight = (k % 2 == 0 ? 1 - across : across) * (k / 2 == 0 ? 1 - down : down);
    visit(static_cast<int>(left) + k % 2, static_cast<int>(top) + k / 2, weight);
  }
}

template <class Real>
HONE_PORTABLE void push(Pair<Real>& position, Pair<Real>& velocity, const Pair<Real>* field, Mesh mesh, Real dt,
                        Real turn) {
  Pair<Real> kick = {};
  for_each_node(position, [&](int col, int row, Real weight) {
    const Pair<Real> there = field[mesh.node(col, row)];
    kick = {kick.x + dt / 2 * weight * there.x, kick.y + dt / 2 * weight * there.y};
  });
  const Real sine = 2 * turn / (1 + turn * turn), cosine = 1 - turn * sine;
  const Pair<Real> kicked = {velocity.x + kick.x, velocity.y + kick.y};
  velocity = {cosine * kicked.x + sine * kicked.y + kick.x, cosine * kicked.y - sine * kicked.x + kick.y};
  position = {position.x + dt * velocity.x, position.y + dt * velocity.y};
}
