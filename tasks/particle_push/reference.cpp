#include "particle.hpp"

// hone: once
void reference(real* positions, real* velocities, real* charge, const real* field, long particles, int nx, int ny,
               float dt, float turn) {
  const Mesh mesh{nx, ny};
  for (int node = 0; node < nx * ny; ++node) charge[node] = 0;
  for (long i = 0; i < particles; ++i) {
    auto &position = reinterpret_cast<Pair<real>*>(positions)[i],
         &velocity = reinterpret_cast<Pair<real>*>(velocities)[i];
    push<real>(position, velocity, reinterpret_cast<const Pair<real>*>(field), mesh, dt, turn);
    for_each_node(position, [&](int col, int row, real weight) { charge[mesh.node(col, row)] += weight; });
  }
}
