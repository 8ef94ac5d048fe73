// Each element takes one of two methods, and a warp that has both pays for both. So a block first sorts its elements
// by their method, in shared memory.
//
// hone: tune BLOCK = 256, 128, 512
// hone: tune ITEMS = 4, 2, 1
// hone: launch log_bessel<<<cdiv(n, BLOCK * ITEMS), BLOCK>>>(y, v, x, n)
#include <hone/reduce.cuh>

#include "expansions.hpp"

constexpr int kTile = BLOCK * ITEMS;

__global__ void __launch_bounds__(BLOCK) log_bessel(double* y, const double* v, const double* x, int n) {
  __shared__ double orders[kTile], values[kTile];
  const int first = blockIdx.x * kTile + threadIdx.x;
  double own_v[ITEMS], own_x[ITEMS];
  int near = 0;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    own_v[i] = v[min(first + i * BLOCK, n - 1)], own_x[i] = x[min(first + i * BLOCK, n - 1)];
    near += is_near_origin(own_v[i], own_x[i]);
  }

  // Those near the origin fill the tile from its front, and the others from its back.
  int front = hone::block_prefix_sum(near), back = kTile - (ITEMS * threadIdx.x - front), places[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    places[i] = is_near_origin(own_v[i], own_x[i]) ? front++ : --back;
    orders[places[i]] = own_v[i], values[places[i]] = own_x[i];
  }
  __syncthreads();
#pragma unroll 1
  for (int at = threadIdx.x; at < kTile; at += BLOCK) {
    const double order = orders[at], value = values[at];
    values[at] = is_near_origin(order, value) ? by_series(order, value) : by_expansion(order, value);
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    if (first + i * BLOCK < n) y[first + i * BLOCK] = values[places[i]];
  }
}
