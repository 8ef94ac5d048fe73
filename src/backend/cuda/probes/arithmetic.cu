// Each `ScalarOperation` of measure/numerics.hpp on each row of operands.
//
// hone: launch calculate<<<rows, 1>>>(y, x)
#include <hone/math.hpp>

__device__ float fast_tanh(float x) {
#if __CUDA_ARCH__ >= 750
  return hone::math::coarse_tanh(x);
#else
  return tanhf(x);
#endif
}

__global__ void calculate(float* y, const float* x) {
  const float a = x[3 * blockIdx.x], b = x[3 * blockIdx.x + 1], c = x[3 * blockIdx.x + 2];
  const float results[] = {a + b,       a * c,    a * b + c,        a / b,     1 / sqrtf(b), expf(a),
                           logf(b),     tanhf(a), __fdividef(a, b), rsqrtf(b), __expf(a),    __logf(b),
                           fast_tanh(a)};
  y += blockIdx.x * (sizeof results / sizeof(float));
  for (const float result : results) *y++ = result;
}
