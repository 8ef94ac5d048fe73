#include "face.hpp"

// hone: once
void reference(real* gradient, const real* positions, const int* corners, const real* tensions, long vertices,
               long faces) {
  for (long i = 0; i < 3 * vertices; ++i) gradient[i] = 0;
  for (long face = 0; face < faces; ++face) {
    differentiate(corners + 3 * face, positions, tensions[face], [&](long vertex, Vector<real> share) {
      gradient[3 * vertex] += share.x, gradient[3 * vertex + 1] += share.y, gradient[3 * vertex + 2] += share.z;
    });
  }
}
