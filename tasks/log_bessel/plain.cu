// One thread per element, which sums the power series.
//
// hone: launch log_bessel<<<cdiv(n, 256), 256>>>(y, v, x, n)
#include "from_the_peak.hpp"

__global__ void log_bessel(double* y, const double* v, const double* x, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = log_bessel_from_the_peak(v[i], x[i]);
}
