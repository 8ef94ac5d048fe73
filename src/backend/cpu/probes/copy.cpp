// Copies memory on every core. Bytes read and bytes written both count. Whether the C library's large copies, which
// bypass the cache, beat plain stores depends on the machine.
//
// hone: tune LIBRARY = 1, 0
// hone: define WORK = 2 * bytes
#include <omp.h>
#include <string.h>

extern "C" void copy(unsigned long* __restrict y, const unsigned long* __restrict x, long bytes) {
#pragma omp parallel
  {
    const long begin = bytes / 8 * omp_get_thread_num() / omp_get_num_threads();
    const long end = bytes / 8 * (omp_get_thread_num() + 1) / omp_get_num_threads();
    if (LIBRARY) {
      memcpy(y + begin, x + begin, 8 * (end - begin));
    } else {
      for (long i = begin; i < end; ++i) y[i] = ~x[i];
    }
  }
}
