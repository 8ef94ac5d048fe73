// Copies memory, 16 bytes to a thread. Bytes read and bytes written both count.
//
// hone: define WORK = 2 * bytes
// hone: launch copy<<<bytes / 16 / 512, 512>>>(y, x)
__global__ void copy(uint4* __restrict__ y, const uint4* __restrict__ x) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  y[i] = x[i];
}
