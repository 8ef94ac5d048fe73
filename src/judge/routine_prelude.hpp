// Stands before every portable reference, `generate` file and `check` file. See lower.cpp.
#if defined(__CUDACC_RTC__)
#define HONE_STAGE __global__
#define HONE_EACH(item, count) if (const long item = long{blockIdx.x} * blockDim.x + threadIdx.x; item < (count))
#else
#include <math.h>
#include <stdint.h>
#define HONE_STAGE
#define HONE_EACH(item, count) \
  _Pragma("omp parallel for schedule(guided) if(hone_count > 1)") for (long item = 0; item < (count); ++item)
#endif

namespace hone_routine {

/// A tensor on its way to a parameter, which may point to any type of the same size and kind.
template <class Element>
struct Tensor {
  void* data;
  long offset;

  template <class Wanted>
  operator Wanted*() const {
    static_assert(
        sizeof(Wanted) == sizeof(Element) && (sizeof(Wanted) == 1 || (Wanted(0.5) == 0) == (Element(0.5) == 0)),
        "a floating-point tensor must be declared real*, and an integer one with a type of its size");
    return static_cast<Wanted*>(data) + offset;
  }
};

/// Keeps the first reason that a `check` function gives.
inline void keep_reason(char* into, int size, const char* reason) {
  if (reason == nullptr || *into != 0) return;
  if (*reason == 0) reason = "the task's check refuses it";
  for (int i = 0; i + 1 < size && reason[i] != 0; ++i) into[i] = reason[i];
}

}  // namespace hone_routine
