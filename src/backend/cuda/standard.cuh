// Stands before every launch-form kernel. NVRTC has no standard library, so this file supplies the names that device
// code takes from it, and `#include <cstdint>` and its like then add nothing.
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
typedef unsigned uint;
typedef unsigned short ushort;

// Before CUDA 12.3, a division is the only constant expression that gives these.
#pragma nv_diag_suppress 39
constexpr float hone_infinity = 1.0F / 0.0F;
constexpr float hone_nan = 0.0F / 0.0F;
#pragma nv_diag_default 39

// Those releases also declare `__dp4a` and `__dp2a`, but lack their definitions.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 3
#include <sm_61_intrinsics.hpp>
#endif

#define INFINITY (+hone_infinity)
#define HUGE_VALF INFINITY
#define HUGE_VAL double(hone_infinity)
#define NAN (+hone_nan)
#define FLT_MAX 3.40282346638528859812e+38F
#define FLT_MIN 1.17549435082228750797e-38F
#define FLT_EPSILON 1.1920928955078125e-7F
#define DBL_MAX 1.79769313486231570815e+308
#define DBL_MIN 2.22507385850720138309e-308
#define DBL_EPSILON 2.22044604925031308085e-16
#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffffU
#define INT32_MAX INT_MAX
#define INT32_MIN INT_MIN
#define UINT32_MAX UINT_MAX
#define INT64_MAX 0x7fffffffffffffffLL
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 0xffffffffffffffffULL
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LN2 0.69314718055994530942
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

namespace std {

using ::int16_t, ::int32_t, ::int64_t, ::int8_t, ::intptr_t, ::ptrdiff_t, ::size_t;
using ::uint16_t, ::uint32_t, ::uint64_t, ::uint8_t, ::uintptr_t;

using ::abs, ::acos, ::asin, ::atan, ::atan2, ::cbrt, ::ceil, ::copysign, ::cos, ::cosh, ::erf, ::erfc, ::exp, ::exp2;
using ::expm1, ::fabs, ::floor, ::fma, ::fmax, ::fmin, ::fmod, ::hypot, ::isfinite, ::isinf, ::isnan, ::ldexp, ::log;
using ::log10, ::log1p, ::log2, ::max, ::memcpy, ::memset, ::min, ::nearbyint, ::pow, ::rint, ::round, ::sin, ::sinh;
using ::sqrt, ::tan, ::tanh, ::trunc;

}  // namespace std
