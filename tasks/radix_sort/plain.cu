// Eight passes of four bits. In each, a thread counts the digits of its own run of keys, one block sums the counts, and
// each thread moves its run.
//
// hone: define RUNS = cdiv(n, 256)
// hone: scratch u32 spare[2, n]
// hone: scratch i32 starts[16, RUNS]
// hone: for pass < 8
// hone: launch count<<<cdiv(RUNS, 256), 256>>>(starts, {sorted_keys, sorted_values, spare, spare + n, keys, values}, n, RUNS, pass)
// hone: launch sum_counts<<<1, 1024>>>(starts, 16 * RUNS)
// hone: launch move<<<cdiv(RUNS, 256), 256>>>(starts, {sorted_keys, sorted_values, spare, spare + n, keys, values}, n, RUNS, pass)
// hone: end
#include <hone/reduce.cuh>

// Where each pass of a sort reads and writes. With an even number of passes, the last one fills the outputs.
struct Route {
  const unsigned *keys, *values;
  unsigned *to_keys, *to_values;
};

struct Arrays {
  unsigned *sorted_keys, *sorted_values, *spare_keys, *spare_values;
  const unsigned *keys, *values;

  __device__ Route route(int pass) const {
    if (pass % 2 == 1) return {spare_keys, spare_values, sorted_keys, sorted_values};
    return {pass == 0 ? keys : sorted_keys, pass == 0 ? values : sorted_values, spare_keys, spare_values};
  }
};

constexpr int kRun = 256;

__global__ void count(int* counts, Arrays arrays, int n, int runs, int pass) {
  const int run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= runs) return;
  const unsigned* keys = arrays.route(pass).keys;
  for (int digit = 0; digit < 16; ++digit) counts[digit * runs + run] = 0;
  for (int i = run * kRun; i < min(n, (run + 1) * kRun); ++i) ++counts[(keys[i] >> 4 * pass & 15) * runs + run];
}

__global__ void sum_counts(int* counts, int length) {
  const int share = (length + 1023) / 1024, first = threadIdx.x * share, end = min(length, first + share);
  int total = 0;
  for (int i = first; i < end; ++i) total += counts[i];
  int start = hone::block_prefix_sum(total);
  for (int i = first; i < end; ++i) {
    const int count = counts[i];
    counts[i] = start;
    start += count;
  }
}

__global__ void move(int* starts, Arrays arrays, int n, int runs, int pass) {
  const int run = blockIdx.x * blockDim.x + threadIdx.x;
  if (run >= runs) return;
  const Route route = arrays.route(pass);
  for (int i = run * kRun; i < min(n, (run + 1) * kRun); ++i) {
    const int place = starts[(route.keys[i] >> 4 * pass & 15) * runs + run]++;
    route.to_keys[place] = route.keys[i];
    route.to_values[place] = route.values[i];
  }
}
