// Copies memory, 16 bytes to a work item. Bytes read and bytes written both count.
//
// hone: define WORK = 2 * bytes
// hone: launch copy<<<bytes / 16 / 256, 256>>>(y, x)
__kernel void copy(__global uint4* restrict y, __global const uint4* restrict x) {
  y[get_global_id(0)] = x[get_global_id(0)];
}
