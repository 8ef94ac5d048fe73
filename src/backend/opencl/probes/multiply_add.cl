// Independent chains of fused multiply-adds in registers, two operations each. A chain is a vector of 64 bytes, since
// a processor's driver may not vectorise across work items.
//
// hone: tune REAL = float, double
// hone: define LANES = 8 + 8 * (REAL == float)
// hone: define ROUNDS = 128
// hone: define WORK = SM_COUNT * 32 * 128 * ROUNDS * 48 * LANES * 2
// hone: launch multiply_add<<<SM_COUNT * 32, 128>>>(y, 0.999)
#define PASTE(type, lanes) type##lanes
#define VECTOR(type, lanes) PASTE(type, lanes)
typedef VECTOR(REAL, LANES) Vector;

__kernel void multiply_add(__global Vector* y, REAL factor) {
  // The chains start from memory, as lanes that were known to be equal would be computed once.
  Vector chains[6];
#pragma unroll
  for (int c = 0; c < 6; ++c) chains[c] = y[c] + (REAL)get_local_id(0);
#pragma unroll 1
  for (int turn = 0; turn < ROUNDS; ++turn) {
#pragma unroll
    for (int i = 0; i < 48; ++i) chains[i % 6] = chains[i % 6] * factor + (REAL)0.5f;
  }
  Vector sum = 0;
#pragma unroll
  for (int c = 0; c < 6; ++c) sum += chains[c];
  y[6 + get_local_id(0)] = sum;
}
