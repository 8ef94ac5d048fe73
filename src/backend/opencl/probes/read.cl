// Reads memory, with four wide loads in flight in each work item. The store almost never happens, but might.
//
// hone: define WORK = bytes
// hone: launch read<<<bytes / 64 / 256, 256>>>(y, x)
__kernel void read(__global uint* restrict y, __global const uint4* restrict x) {
  x += get_group_id(0) * 1024 + get_local_id(0);
  const uint4 mixed = x[0] ^ x[256] ^ x[512] ^ x[768];
  if (mixed.x + mixed.y + mixed.z + mixed.w == 0x12345678) *y = mixed.x;
}
