#include <hone/reference.hpp>

// hone: each i < cdiv(m, 16), j < cdiv(n, 4)
void reference(long i, long j, real* y, const real* x, hone::i4s w, const real* scales, int m, int n, int k) {
  hone::dot_products(
      {16 * i, m}, {4 * j, n}, k, [&](long row, long p) { return x[row * k + p]; },
      [&](long col, long p) { return w[col * k + p] * scales[(col * k + p) / 128]; },
      [&](long row, long col, real sum) { y[row * n + col] = sum; });
}
