// Independent chains of fused multiply-adds in registers, two operations each.
//
// hone: tune REAL = float, double
// hone: define ROUNDS = 256
// hone: define WORK = SM_COUNT * 16 * 256 * ROUNDS * 256 * 2
// hone: launch multiply_add<<<SM_COUNT * 16, 256>>>(y, 0.999)
__global__ void multiply_add(REAL* y, REAL factor) {
  REAL chains[8];
  for (int c = 0; c < 8; ++c) chains[c] = threadIdx.x + c;
#pragma unroll 1
  for (int round = 0; round < ROUNDS; ++round) {
#pragma unroll
    for (int step = 0; step < 256; ++step) chains[step % 8] = chains[step % 8] * factor + REAL{0.5};
  }
  REAL sum = 0;
  for (REAL chain : chains) sum += chain;
  y[threadIdx.x] = sum;
}
