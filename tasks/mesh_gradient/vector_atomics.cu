// The time goes to atomic additions in L2. From Hopper on, one of them takes 16 aligned bytes, so the sums are kept
// with a fourth number of padding, and a face needs three additions and not nine.
//
// hone: tune BLOCK = 256, 128, 512
// hone: scratch f32 padded[vertices, 4]
// hone: zero padded
// hone: launch scatter<<<cdiv(faces, BLOCK), BLOCK>>>(padded, positions, corners, tensions, faces)
// hone: launch unpad<<<cdiv(3 * vertices, 1024), 256>>>(gradient, padded, 3 * vertices)
#include "face.hpp"

__global__ void __launch_bounds__(BLOCK) scatter(float4* padded, const float* __restrict__ positions,
                                                 const int* __restrict__ corners, const float* tensions, int faces) {
  const int face = blockIdx.x * BLOCK + threadIdx.x;
  if (face >= faces) return;
  const int own[] = {corners[3 * face], corners[3 * face + 1], corners[3 * face + 2]};
  differentiate(own, positions, tensions[face], [&](int vertex, Vector<float> share) {
#if __CUDA_ARCH__ >= 900
    atomicAdd(padded + vertex, make_float4(share.x, share.y, share.z, 0));
#else
    atomicAdd(&padded[vertex].x, share.x), atomicAdd(&padded[vertex].y, share.y), atomicAdd(&padded[vertex].z, share.z);
#endif
  });
}

__global__ void unpad(float* __restrict__ gradient, const float* __restrict__ padded, int count) {
#pragma unroll
  for (int step = 0, i = blockIdx.x * 1024 + threadIdx.x; step < 4; ++step, i += 256) {
    if (i < count) gradient[i] = padded[i + i / 3];
  }
}
