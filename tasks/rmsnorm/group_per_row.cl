// One group per row, eight elements at a time, and a tree in local memory for the sum. The second
// pass finds the row in the cache.
//
// hone: tune GROUP = 256, 32, 64, 128
// hone: launch rmsnorm<<<rows, GROUP>>>(y, x, w, cols, eps)

// Eight bf16 values, two to a word. Each is the upper half of a float.
typedef uint4 Chunk;

float8 widened(Chunk chunk) { return as_float8((uint8)(chunk << 16, chunk & 0xffff0000)); }

// Rounds to nearest, ties to even.
Chunk narrowed(float8 values) {
  const uint8 bits = as_uint8(values) + 0x7fff + (as_uint8(values) >> 16 & 1);
  return bits.lo >> 16 | (bits.hi & 0xffff0000);
}

__kernel void rmsnorm(__global Chunk* restrict y, __global const Chunk* restrict x, __global const Chunk* restrict w,
                      int cols, float eps) {
  __local float partial[GROUP];
  const int item = get_local_id(0);
  const int chunks = cols / 8;
  x += get_group_id(0) * chunks;
  y += get_group_id(0) * chunks;

  float squares = 0;
  for (int c = item; c < chunks; c += GROUP) {
    const float8 v = widened(x[c]);
    squares += dot(v.lo, v.lo) + dot(v.hi, v.hi);
  }
  partial[item] = squares;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int stride = GROUP / 2; stride > 0; stride /= 2) {
    if (item < stride) partial[item] += partial[item + stride];
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  const float scale = rsqrt(partial[0] / cols + eps);
  for (int c = item; c < chunks; c += GROUP) y[c] = narrowed(widened(x[c]) * scale * widened(w[c]));
}
