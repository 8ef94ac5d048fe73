// Streaming is only a shifted read, so each population moves once: a thread pulls the nine of its cell and collides
// them in registers. Blocks run along the flattened grid, which keeps them full. A plane may start anywhere in a line,
// so the results pass through shared memory, and each warp then writes a whole line.
//
// hone: tune BLOCK = 512, 256, 128, 1024
// hone: tune LASTING = 1, 0
// hone: launch lbm<<<cdiv(ny * nx, BLOCK), BLOCK>>>(next, f, solid, ny, nx, omega)
#include <hone/pack.cuh>

#include "d2q9.hpp"

__global__ void __launch_bounds__(BLOCK) lbm(float* __restrict__ next, const float* __restrict__ f,
                                             const unsigned char* __restrict__ solid, int ny, int nx, float omega) {
  const unsigned cells = ny * nx, first = blockIdx.x * BLOCK;
  // Threads past the end repeat the last cell.
  const unsigned cell = min(first + threadIdx.x, cells - 1);
  const int y = cell / nx, x = cell % nx;
  const bool is_solid = solid[cell];
  float populations[9];
#pragma unroll
  for (int q = 0; q < 9; ++q) {
    const float* from = f + (q * cells + behind(y, step_y(q), ny) * nx + behind(x, step_x(q), nx));
    populations[q] = LASTING ? hone::load_lasting(from) : *from;
  }
  collide(populations, is_solid, omega);

  __shared__ float results[9][BLOCK];
#pragma unroll
  for (int q = 0; q < 9; ++q) results[q][threadIdx.x] = populations[q];
  __syncthreads();
#pragma unroll
  for (int q = 0; q < 9; ++q) {
    float* to = next + (q * cells + first);
    const unsigned before_line = -reinterpret_cast<size_t>(to) % 128 / sizeof(float);
    const unsigned i = (threadIdx.x + before_line) % BLOCK;
    if (first + i < cells) to[i] = results[q][i];
  }
}
