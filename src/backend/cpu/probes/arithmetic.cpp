// Each `ScalarOperation` of measure/numerics.hpp on each row of operands. The fast functions are those of generated kernels.
//
// hone: entry calculate(y, x, rows)
#include <hone/math.hpp>
#include <initializer_list>

namespace math = hone::math;

void calculate(float* y, const float* x, int rows) {
  for (int row = 0; row < rows; ++row, x += 3) {
    const float a = x[0], b = x[1], c = x[2];
    for (const float result : {a + b, a * c, a * b + c, a / b, 1 / sqrtf(b), expf(a), logf(b), tanhf(a),
                               math::divide(a, b), math::rsqrt(b), math::exp(a), math::log(b), math::tanh(a)})
      *y++ = result;
  }
}
