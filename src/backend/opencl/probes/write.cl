// Writes memory, 16 bytes to a work item.
//
// hone: define WORK = bytes
// hone: launch write<<<bytes / 16 / 256, 256>>>(y)
__kernel void write(__global uint4* y) {
  const uint item = get_local_id(0), group = get_group_id(0);
  y[get_global_id(0)] = (uint4)(item, group, ~item, ~group);
}
