// One thread per face, with nine atomic additions.
//
// hone: zero gradient
// hone: launch scatter<<<cdiv(faces, 256), 256>>>(gradient, positions, corners, tensions, faces)
#include "face.hpp"

__global__ void scatter(float* gradient, const float* positions, const int* corners, const float* tensions, int faces) {
  const int face = blockIdx.x * blockDim.x + threadIdx.x;
  if (face >= faces) return;
  differentiate(corners + 3 * face, positions, tensions[face], [&](int vertex, Vector<float> share) {
    atomicAdd(gradient + 3 * vertex, share.x);
    atomicAdd(gradient + 3 * vertex + 1, share.y);
    atomicAdd(gradient + 3 * vertex + 2, share.z);
  });
}
