// A matrix in compressed sparse rows, and the step between a product's two passes.
#include <hone/reduce.cuh>

constexpr int kNoColumn = 0x7fffffff;

struct Csr {
  const int *offsets, *columns;
  const float* values;
};

// Turns the rows' lengths into their offsets, in one block of 1,024 threads.
__global__ void sum_lengths(int* offsets, int rows) {
  constexpr int kEach = 8;
  for (int first = kEach * threadIdx.x, start = 0; first - kEach * int(threadIdx.x) <= rows; first += kEach * 1024) {
    int lengths[kEach], total = 0;
    for (int i = 0; i < kEach; ++i) total += lengths[i] = first + i < rows ? offsets[first + i] : 0;
    int offset = start + hone::block_prefix_sum(total);
    for (int i = 0; i < kEach; offset += lengths[i++]) {
      if (first + i <= rows) offsets[first + i] = offset;
    }
    start += hone::block_reduce(total);
  }
}
