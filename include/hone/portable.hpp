// For code that a CUDA kernel, a CPU kernel and a reference share. A function that is HONE_PORTABLE builds in each, and
// may use those of <math.h>.
#ifndef HONE_PORTABLE_HPP
#define HONE_PORTABLE_HPP

#ifdef __CUDACC__
#define HONE_PORTABLE __host__ __device__ __forceinline__
#else
#include <math.h>
#define HONE_PORTABLE [[gnu::always_inline]] inline
#endif

#endif
