// Reads a buffer that fits in L2 again and again, past L1. Each pass gives a block another part, so that no
// multiprocessor has only near parts of the cache.
//
// hone: define PASSES = 64
// hone: define WORK = PASSES * bytes
// hone: launch reread<<<dim3(bytes / 64 / 256, PASSES), 256>>>(y, x)
__global__ void reread(unsigned* __restrict__ y, const uint4* __restrict__ x) {
  x += size_t{(blockIdx.x + 7 * blockIdx.y) % gridDim.x} * blockDim.x * 4 + threadIdx.x;
  unsigned mixed = 0;
  for (int i = 0; i < 4; ++i) {
    const uint4 chunk = __ldcg(x + i * blockDim.x);
    mixed += chunk.x ^ chunk.y ^ chunk.z ^ chunk.w;
  }
  if (mixed == 0x12345678) *y = mixed;
}
