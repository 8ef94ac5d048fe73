// Reads a buffer that fits in the last level of cache again and again. Each pass gives a group another part, so that
// the first level seldom holds it.
//
// hone: define PASSES = 64
// hone: define WORK = PASSES * bytes
// hone: launch reread<<<dim3(bytes / 64 / 256, PASSES), 256>>>(y, x)
__kernel void reread(__global uint* restrict y, __global const uint4* restrict x) {
  x += (uint)(get_group_id(0) + 7 * get_group_id(1)) % (uint)get_num_groups(0) * 1024 + get_local_id(0);
  const uint4 mixed = x[0] ^ x[256] ^ x[512] ^ x[768];
  if (mixed.x + mixed.y + mixed.z + mixed.w == 0x12345678) *y = mixed.x;
}
