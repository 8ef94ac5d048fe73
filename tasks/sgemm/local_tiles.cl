// A group of 16 x 16 work items computes a tile of c, each of them ROWS x COLS sums in registers.
// Slices of a and b, DEPTH deep, pass through local memory, with zeros beyond the edges.
//
// hone: tune ROWS = 4, 2, 8
// hone: tune COLS = 4, 2, 8
// hone: tune DEPTH = 16, 8, 32
// hone: launch sgemm<<<dim3(cdiv(n, 16 * COLS), cdiv(m, 16 * ROWS)), dim3(16, 16)>>>(c, a, b, m, n, k)
#define SIDE 16
#define HEIGHT (SIDE * ROWS)
#define WIDTH (SIDE * COLS)

__kernel __attribute__((reqd_work_group_size(SIDE, SIDE, 1))) void sgemm(
    __global float* restrict c, __global const float* restrict a, __global const float* restrict b, int m, int n, int k) {
  // The slice of a is stored transposed; the extra column spreads those stores over the banks.
  __local float slice_a[DEPTH][HEIGHT + 1];
  __local float slice_b[DEPTH][WIDTH];
  const int across = get_local_id(0), down = get_local_id(1);
  const int item = down * SIDE + across;
  const int top = get_group_id(1) * HEIGHT, left = get_group_id(0) * WIDTH;

  float sums[ROWS][COLS] = {{0}};
  for (int start = 0; start < k; start += DEPTH) {
    for (int i = item; i < HEIGHT * DEPTH; i += SIDE * SIDE) {
      const int row = top + i / DEPTH, p = start + i % DEPTH;
      slice_a[i % DEPTH][i / DEPTH] = row < m && p < k ? a[row * k + p] : 0;
    }
    for (int i = item; i < DEPTH * WIDTH; i += SIDE * SIDE) {
      const int p = start + i / WIDTH, col = left + i % WIDTH;
      slice_b[i / WIDTH][i % WIDTH] = p < k && col < n ? b[p * n + col] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int p = 0; p < DEPTH; ++p) {
#pragma unroll
      for (int r = 0; r < ROWS; ++r) {
#pragma unroll
        for (int s = 0; s < COLS; ++s) sums[r][s] += slice_a[p][down + r * SIDE] * slice_b[p][across + s * SIDE];
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

#pragma unroll
  for (int r = 0; r < ROWS; ++r) {
#pragma unroll
    for (int s = 0; s < COLS; ++s) {
      const int row = top + down + r * SIDE, col = left + across + s * SIDE;
      if (row < m && col < n) c[row * n + col] = sums[r][s];
    }
  }
}
