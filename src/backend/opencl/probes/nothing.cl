// The shortest kernel.
//
// hone: define WORK = 1
// hone: launch nothing<<<1, 32>>>()
__kernel void nothing() {}
