// One thread per particle, with four atomic additions.
//
// hone: zero charge
// hone: launch step<<<cdiv(particles, 256), 256>>>(positions, velocities, charge, field, particles, {nx, ny}, dt, turn)
#include "particle.hpp"

__global__ void step(Pair<float>* positions, Pair<float>* velocities, float* charge, const Pair<float>* field,
                     int particles, Mesh mesh, float dt, float turn) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= particles) return;
  push(positions[i], velocities[i], field, mesh, dt, turn);
  for_each_node(positions[i], [&](int col, int row, float weight) { atomicAdd(charge + mesh.node(col, row), weight); });
}
