// Writes memory on every core.
//
// hone: define WORK = bytes
// hone: entry write_all(y, bytes)
#include <omp.h>
#include <string.h>

void write_all(char* y, long bytes) {
#pragma omp parallel
  {
    const long begin = bytes * omp_get_thread_num() / omp_get_num_threads();
    memset(y + begin, 0x5a, bytes * (omp_get_thread_num() + 1) / omp_get_num_threads() - begin);
  }
}
