// One thread per row, once to count and once to write. For each of its columns it searches all of the row's products.
//
// hone: launch multiply<false><<<cdiv(rows, 128), 128>>>(c_offsets, c_columns, c_values, {a_offsets, a_columns, a_values}, {b_offsets, b_columns, b_values}, rows)
// hone: launch sum_lengths<<<1, 1024>>>(c_offsets, rows)
// hone: launch multiply<true><<<cdiv(rows, 128), 128>>>(c_offsets, c_columns, c_values, {a_offsets, a_columns, a_values}, {b_offsets, b_columns, b_values}, rows)
#include "csr.cuh"

// The first entry in b's row whose column is beyond this one.
__device__ int first_beyond(Csr b, int row, int column) {
  int low = b.offsets[row], high = b.offsets[row + 1];
  while (low < high) {
    const int middle = (low + high) / 2;
    b.columns[middle] <= column ? low = middle + 1 : high = middle;
  }
  return low;
}

template <bool kWrites>
__global__ void multiply(int* offsets, int* columns, float* values, Csr a, Csr b, int rows) {
  const int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  int count = 0;
  for (int last = -1;; ++count) {
    int next = kNoColumn;
    float sum = 0;
    for (int i = a.offsets[row]; i < a.offsets[row + 1]; ++i) {
      const int j = first_beyond(b, a.columns[i], last);
      if (j == b.offsets[a.columns[i] + 1] || b.columns[j] > next) continue;
      sum = (b.columns[j] == next ? sum : 0) + a.values[i] * b.values[j];
      next = b.columns[j];
    }
    if ((last = next) == kNoColumn) break;
    if (kWrites) columns[offsets[row] + count] = next, values[offsets[row] + count] = sum;
  }
  if (!kWrites) offsets[row] = count;
}
