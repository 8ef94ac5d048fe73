// One warp per row. Each lane takes a word at a time, and multiplies its 16 weights one by one.
//
// hone: launch gemv<<<cdiv(rows, 8), dim3(32, 8)>>>(y, weights, scales, x, rows, cols)
__global__ void gemv(float* y, const unsigned* weights, const float* scales, const signed char* x, int rows, int cols) {
  const size_t row = blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  int sum = 0;
  for (int word = threadIdx.x; word < cols / 16; word += 32) {
    for (int i = 0; i < 16; ++i) sum += (int(weights[row * (cols / 16) + word] >> 2 * i & 3) - 1) * x[16 * word + i];
  }
  for (int mask = 16; mask > 0; mask /= 2) sum += __shfl_xor_sync(~0U, sum, mask);
  if (threadIdx.x == 0) y[row] = scales[row] * sum;
}
