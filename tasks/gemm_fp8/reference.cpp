// hone: scratch real left[m, k]
// hone: scratch real right[k, n]
#include <hone/reference.hpp>

// hone: each row < m, p < k
void scale_a(long row, long p, real* left, const real* a, const real* a_scales, int m, int k) {
  left[row * k + p] = a[row * k + p] * a_scales[p / 128 * m + row];
}

// hone: each p < k, col < n
void scale_and_turn_b(long p, long col, real* right, const real* b, const real* b_scales, int n, int k) {
  right[p * n + col] = b[col * k + p] * b_scales[col / 128 * ((k + 127) / 128) + p / 128];
}

// hone: each i < cdiv(m, 16), j < cdiv(n, 4)
void multiply(long i, long j, real* c, const real* left, const real* right, int m, int n, int k) {
  hone::dot_products(
      {16 * i, m}, {4 * j, n}, k, [&](long row, long p) { return left[row * k + p]; },
      [&](long col, long p) { return right[p * n + col]; },
      [&](long row, long col, real sum) { c[row * n + col] = sum; });
}
