// Reads memory on every core, in four streams each, which keeps more loads in flight than one.
//
// hone: define WORK = bytes
extern "C" void read_all(unsigned long* y, const unsigned long* x, long bytes) {
  const long quarter = bytes / 32;
  unsigned long mixed = 0;
#pragma omp parallel for simd reduction(^ : mixed)
  for (long i = 0; i < quarter; ++i) mixed ^= x[i] ^ x[quarter + i] ^ x[2 * quarter + i] ^ x[3 * quarter + i];
  *y = mixed;
}
