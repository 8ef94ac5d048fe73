// Each `ScalarOperation` of measure/numerics.hpp on each row of operands. OpenCL has no fast tanh.
//
// hone: launch calculate<<<rows, 1>>>(y, x)
__kernel void calculate(__global float* y, __global const float* x) {
  const int row = get_global_id(0);
  const float a = x[3 * row], b = x[3 * row + 1], c = x[3 * row + 2];
  const float results[13] = {a + b,   a * c,               a * b + c,       a / b,         1 / sqrt(b),   exp(a), log(b),
                             tanh(a), native_divide(a, b), native_rsqrt(b), native_exp(a), native_log(b), tanh(a)};
  for (int i = 0; i < 13; ++i) y[13 * row + i] = results[i];
}
