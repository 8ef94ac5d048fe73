// A work item is a 4 x 8 tile of c, so that each value read serves several sums. A tile that overhangs
// the edge reads zeros there.
//
// hone: each i < cdiv(m, 4), j < cdiv(n, 8)
void reference(long i, long j, real* c, const real* a, const real* b, int m, int n, int k) {
  const long row = 4 * i, col = 8 * j;
  real sum[4][8] = {};
  for (long p = 0; p < k; ++p) {
    real from_b[8];
    for (int s = 0; s < 8; ++s) from_b[s] = col + s < n ? b[p * n + col + s] : 0;
    for (int r = 0; r < 4; ++r) {
      const real from_a = row + r < m ? a[(row + r) * k + p] : 0;
      for (int s = 0; s < 8; ++s) sum[r][s] += from_a * from_b[s];
    }
  }
  for (int r = 0; r < 4; ++r) {
    for (int s = 0; s < 8; ++s) {
      if (row + r < m && col + s < n) c[(row + r) * n + col + s] = sum[r][s];
    }
  }
}
