// Sixteen bytes to a thread.
//
// hone: launch copy<<<cdiv(rows * cols / 8, 512), 512>>>(y, x, rows * cols / 8)
extern "C" __global__ void copy(uint4* __restrict__ y, const uint4* __restrict__ x, size_t chunks) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < chunks) y[i] = x[i];
}
