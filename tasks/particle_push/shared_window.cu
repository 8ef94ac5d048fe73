// Sorted particles crowd onto a few nodes, whose atomic additions then queue up. So a block deposits into a window of
// the mesh in shared memory, and adds that to the whole once. It counts in fixed point there, since only integers have
// a native atomic addition. A particle outside the window deposits directly.
//
// hone: tune BLOCK = 256, 128
// hone: tune ITEMS = 4, 2
// hone: zero charge
// hone: launch step<<<cdiv(particles, BLOCK * ITEMS), BLOCK>>>(positions, velocities, charge, field, particles, {nx, ny}, dt, turn)
#include "particle.hpp"

constexpr int kCols = 64, kRows = 12, kMargin = 5;
constexpr float kUnit = (1U << 31) / (BLOCK * ITEMS);  // A whole block's charge fits one node.

__global__ void __launch_bounds__(BLOCK)
    step(Pair<float>* __restrict__ positions, Pair<float>* __restrict__ velocities, float* __restrict__ charge,
         const Pair<float>* __restrict__ field, int particles, Mesh mesh, float dt, float turn) {
  // The padding keeps the rows' nodes in different banks.
  __shared__ unsigned window[kRows][kCols + 5];
  __shared__ int left, top;
  const int first = blockIdx.x * BLOCK * ITEMS + threadIdx.x;
  Pair<float> position[ITEMS] = {}, velocity[ITEMS] = {};
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (first + i * BLOCK < particles)
      position[i] = positions[first + i * BLOCK], velocity[i] = velocities[first + i * BLOCK];
  }
  for (int at = threadIdx.x; at < kRows * kCols; at += BLOCK) window[at / kCols][at % kCols] = 0;
  if (threadIdx.x == 0) left = int(position[0].x) - kMargin, top = int(position[0].y) - kMargin;
  __syncthreads();

#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (first + i * BLOCK >= particles) break;
    push(position[i], velocity[i], field, mesh, dt, turn);
    positions[first + i * BLOCK] = position[i], velocities[first + i * BLOCK] = velocity[i];
    for_each_node(position[i], [&](int col, int row, float weight) {
      if (unsigned(col - left) < kCols && unsigned(row - top) < kRows)
        atomicAdd(&window[row - top][col - left], __float2uint_rn(kUnit * weight));
      else
        atomicAdd(charge + mesh.node(col, row), weight);
    });
  }
  __syncthreads();
  for (int at = threadIdx.x; at < kRows * kCols; at += BLOCK) {
    const unsigned sum = window[at / kCols][at % kCols];
    if (sum != 0) atomicAdd(charge + mesh.node(left + at % kCols, top + at / kCols), sum / kUnit);
  }
}
