// Each element takes one of two methods, with more or fewer terms, and a warp pays for all that its lanes need. So a
// block first sorts its elements by that, in shared memory.
//
// hone: tune BLOCK = 256, 512, 128
// hone: tune ITEMS = 4, 8, 2
// hone: require BLOCK * ITEMS <= 2048
// hone: launch log_bessel<<<cdiv(n, BLOCK * ITEMS), BLOCK>>>(y, v, x, n)
#include <hone/reduce.cuh>

#include "expansions.hpp"

constexpr int kTile = BLOCK * ITEMS, kGroups = 32;

// The series gets longer with each power of two in x, and the expansion has two lengths.
__device__ int group_of(float v, float x) {
  const float distance_squared = v * v + x * x;
  if (distance_squared >= float(kNear * kNear)) return distance_squared >= float(kFar * kFar);
  return min(max(__float_as_int(x) / (1 << 23) - 121, 2), kGroups - 1);
}

__global__ void __launch_bounds__(BLOCK) log_bessel(double* y, const double* v, const double* x, int n) {
  __shared__ double orders[kTile], values[kTile];
  __shared__ int counts[kGroups];
  const int first = blockIdx.x * kTile + threadIdx.x;
  double own_v[ITEMS], own_x[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i)
    own_v[i] = v[min(first + i * BLOCK, n - 1)], own_x[i] = x[min(first + i * BLOCK, n - 1)];
  if (threadIdx.x < kGroups) counts[threadIdx.x] = 0;
  __syncthreads();

  int groups[ITEMS], places[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) places[i] = atomicAdd(&counts[groups[i] = group_of(own_v[i], own_x[i])], 1);
  __syncthreads();
  const int start_of_group = hone::warp_prefix_sum(counts[threadIdx.x % kGroups]);
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    places[i] += hone::shuffle(start_of_group, groups[i]);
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
