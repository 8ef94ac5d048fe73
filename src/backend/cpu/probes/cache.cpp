// Reads a buffer that fits in the last cache again and again, each core its own part.
//
// hone: define PASSES = 16
// hone: define WORK = PASSES * bytes
extern "C" void reread(unsigned long* y, const unsigned long* x, long bytes) {
  const long quarter = bytes / 32;
  unsigned long mixed = 0;
#pragma omp parallel reduction(+ : mixed)
  for (int pass = 0; pass < PASSES; ++pass) {
#pragma omp for simd schedule(static) nowait
    for (long i = 0; i < quarter; ++i) mixed += x[i] ^ x[quarter + i] ^ x[2 * quarter + i] ^ x[3 * quarter + i];
  }
  *y = mixed;
}
