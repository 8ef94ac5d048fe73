// With b turned, neighbouring work items read neighbouring values. Each has every 32nd column of a stretch of one row.
//
// hone: scratch real turned[k, n]

// hone: each p < k, col < n
void turn(long p, long col, real* turned, const real* b, long n, long k) { turned[p * n + col] = b[col * k + p]; }

// hone: each stretch < cdiv(n, 256), row < m, first < 32
void multiply(long stretch, long row, long first, real* c, const real* kept, const unsigned short* positions,
              const real* turned, long n, long k) {
  const long col = 256 * stretch + first;
  real sums[8] = {};
  for (long i = row * (k / 2); i < (row + 1) * (k / 2); ++i) {
    const long p = (i - row * (k / 2)) / 2 * 4 + (positions[i / 8] >> i % 8 * 2 & 3);
    for (long j = 0; j < 8 && col + 32 * j < n; ++j) sums[j] += kept[i] * turned[p * n + col + 32 * j];
  }
  for (long j = 0; j < 8 && col + 32 * j < n; ++j) c[row * n + col + 32 * j] = sums[j];
}
