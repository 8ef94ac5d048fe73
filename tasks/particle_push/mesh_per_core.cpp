// Each core deposits its share of the particles on a mesh of its own, and the meshes are then added.
#include <omp.h>

#include <vector>

#include "particle.hpp"

extern "C" void particle_push(Pair<float>* positions, Pair<float>* velocities, float* charge, const Pair<float>* field,
                              int particles, int nx, int ny, float dt, float turn) {
  const Mesh mesh{nx, ny};
  const int nodes = nx * ny;
  std::vector<std::vector<float>> meshes(omp_get_max_threads());
#pragma omp parallel
  {
    auto& own = meshes[omp_get_thread_num()] = std::vector<float>(nodes);
#pragma omp for
    for (int i = 0; i < particles; ++i) {
      push(positions[i], velocities[i], field, mesh, dt, turn);
      for_each_node(positions[i], [&](int col, int row, float weight) { own[mesh.node(col, row)] += weight; });
    }
#pragma omp for
    for (int node = 0; node < nodes; ++node) {
      charge[node] = 0;
      for (int thread = 0; thread < omp_get_num_threads(); ++thread) charge[node] += meshes[thread][node];
    }
  }
}
