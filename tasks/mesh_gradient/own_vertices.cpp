// Each core owns a range of the vertices, and takes the faces that touch it. So no addition is atomic, and only the
// faces on a border between two ranges are computed twice.
#include <omp.h>

#include <algorithm>

#include "face.hpp"

extern "C" void mesh_gradient(float* gradient, const float* positions, const int* corners, const float* tensions,
                              int vertices, int faces) {
#pragma omp parallel
  {
    const long thread = omp_get_thread_num(), threads = omp_get_num_threads();
    const long first = vertices * thread / threads, end = vertices * (thread + 1) / threads;
    const auto is_own = [=](long vertex) { return vertex >= first && vertex < end; };
    std::fill(gradient + 3 * first, gradient + 3 * end, 0.0F);
    for (long face = 0; face < faces; ++face) {
      if (std::none_of(corners + 3 * face, corners + 3 * face + 3, is_own)) continue;
      differentiate(corners + 3 * face, positions, tensions[face], [&](long vertex, Vector<float> share) {
        float* sums = gradient + 3 * vertex;
        if (is_own(vertex)) sums[0] += share.x, sums[1] += share.y, sums[2] += share.z;
      });
    }
  }
}
