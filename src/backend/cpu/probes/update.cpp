// Changes memory in place on every core, in two streams each. Bytes read and bytes written both count. A line that has
// just been read is written for far less than one that has not, so this can be twice as fast as a copy.
//
// hone: define WORK = 2 * bytes
// hone: entry update(y, bytes)
void update(unsigned long* y, long bytes) {
  const long half = bytes / 16;
#pragma omp parallel for simd
  for (long i = 0; i < half; ++i) {
    y[i] = ~y[i];
    y[half + i] = ~y[half + i];
  }
}
