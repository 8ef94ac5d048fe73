// A row of c is a merge of the rows of b that a's row names. Each lane of a group holds the heads of a few of those,
// and each step takes the group's least column. So columns come out in order, with no table and no sort.
//
// hone: tune BLOCK = 128, 256, 64
// hone: tune SHARE = 4, 2, 1
// hone: define LANES = 1 << log2(min(max(2 * cdiv(2 * length, SHARE) - 1, 1), 32))
// hone: define HEADS = cdiv(2 * length, LANES)
// hone: launch multiply<false><<<cdiv(rows * LANES, BLOCK), BLOCK>>>(c_offsets, c_columns, c_values, {a_offsets, a_columns, a_values}, {b_offsets, b_columns, b_values}, rows)
// hone: launch sum_lengths<<<1, 1024>>>(c_offsets, rows)
// hone: launch multiply<true><<<cdiv(rows * LANES, BLOCK), BLOCK>>>(c_offsets, c_columns, c_values, {a_offsets, a_columns, a_values}, {b_offsets, b_columns, b_values}, rows)
#include "csr.cuh"

// What is left of one row of b, times its entry of a.
struct Head {
  int at = 0, end = 0, column = kNoColumn;
  float factor = 0, product = 0;

  __device__ void read(Csr b) {
    column = at < end ? b.columns[at] : kNoColumn;
    product = at < end ? factor * b.values[at] : 0;
    ++at;
  }
};

// The first pass only counts.
template <bool kWrites>
__global__ void __launch_bounds__(BLOCK) multiply(int* offsets, int* columns, float* values, Csr a, Csr b, int rows) {
  const int row = (blockIdx.x * BLOCK + threadIdx.x) / LANES, lane = threadIdx.x % LANES;
  const int first = a.offsets[min(row, rows)], end = a.offsets[min(row + 1, rows)];
  Head heads[HEADS];
#pragma unroll
  for (int h = 0, i = first + lane; h < HEADS; ++h, i += LANES) {
    if (i < end) heads[h] = {b.offsets[a.columns[i]], b.offsets[a.columns[i] + 1], 0, a.values[i]};
    heads[h].read(b);
  }

  int count = 0;
  const int start = kWrites ? offsets[min(row, rows)] : 0;
  for (bool has_more = true; __any_sync(~0U, has_more);) {
    // Each lane keeps the result of one step, so that they write together.
    int own_column = kNoColumn;
    float own_sum = 0;
    const int own_place = start + count + lane;
    for (int step = 0; step < LANES; ++step) {
      int least = kNoColumn;
      for (const Head& head : heads) least = min(least, head.column);
      least = hone::warp_reduce<LANES>(least, hone::Min{});
      has_more = least != kNoColumn;
      count += has_more;
      float sum = 0;
      for (Head& head : heads) {
        if (has_more && head.column == least) sum += head.product, head.read(b);
      }
      if (kWrites) sum = hone::warp_reduce<LANES>(sum);
      if (step == lane) own_column = least, own_sum = sum;
    }
    if (kWrites && own_column != kNoColumn) columns[own_place] = own_column, values[own_place] = own_sum;
  }
  if (!kWrites && lane == 0 && row < rows) offsets[row] = count;
}
