// Writes memory, 16 bytes to a thread.
//
// hone: define WORK = bytes
// hone: launch write<<<bytes / 16 / 512, 512>>>(y)
__global__ void write(uint4* y) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  y[i] = make_uint4(threadIdx.x, blockIdx.x, ~threadIdx.x, ~blockIdx.x);
}
