// Reads memory, with four wide loads in flight in each thread. The store almost never happens, but might.
//
// hone: define WORK = bytes
// hone: launch read<<<bytes / 64 / 512, 512>>>(y, x)
__global__ void read(unsigned* __restrict__ y, const uint4* __restrict__ x) {
  x += size_t{blockIdx.x} * blockDim.x * 4 + threadIdx.x;
  unsigned mixed = 0;
  for (int i = 0; i < 4; ++i) {
    const uint4 chunk = x[i * blockDim.x];
    mixed += chunk.x ^ chunk.y ^ chunk.z ^ chunk.w;
  }
  if (mixed == 0x12345678) *y = mixed;
}
