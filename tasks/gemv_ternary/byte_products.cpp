// A shift and a mask leave one weight in each byte of a vector. x is put in that order once, so a row takes four
// multiplications of bytes for each vector. The bits count from 0 and not from -1, so the sum of x is taken off.
//
// hone: tune ROWS_PER_TURN = 64, 16, 256
#include <cstring>
#include <numeric>
#include <vector>
#ifdef __AVX2__
#include <immintrin.h>
#endif

constexpr long kBytes = 32, kPerVector = 4 * kBytes;
using Shorts = short __attribute__((vector_size(kBytes)));
using Ints = int __attribute__((vector_size(kBytes)));

// The sums of neighbouring products of small bytes with signed ones.
static Shorts multiply_bytes(Shorts small, Shorts x) {
#ifdef __AVX2__
  return Shorts(_mm256_maddubs_epi16(__m256i(small), __m256i(x)));
#else
  return (small & 255) * (x << 8 >> 8) + (small >> 8) * (x >> 8);
#endif
}

static Shorts load(const void* from, long bytes = kBytes) {
  Shorts values = {};
  std::memcpy(&values, from, bytes);
  return values;
}

static Shorts products(Shorts bits, const signed char* x) {
  Shorts sums = {};
  for (long i = 0; i < 4; ++i) sums += multiply_bytes(bits >> 2 * i & 0x0303, load(x + i * kBytes));
  return sums;
}

static Ints add_neighbours(Shorts sums) { return (Ints(sums) << 16 >> 16) + (Ints(sums) >> 16); }

static int dot(const unsigned char* row, const signed char* x, long cols) {
  constexpr long kStretch = 8 * kPerVector;  // Its sums stay within 16 bits.
  Ints totals = {};
  for (; cols >= kStretch; cols -= kStretch, row += kStretch / 4, x += kStretch) {
    Shorts sums = {};
    for (long col = 0; col < kStretch; col += kPerVector) sums += products(load(row + col / 4), x + col);
    totals += add_neighbours(sums);
  }
  for (long col = 0; col < cols; col += kPerVector)
    totals += add_neighbours(products(load(row + col / 4, col + kPerVector <= cols ? kBytes : kBytes / 2), x + col));
  int total = 0;
  for (int lane = 0; lane < kBytes / 4; ++lane) total += totals[lane];
  return total;
}

extern "C" void gemv_ternary(float* y, const unsigned char* weights, const float* scales, const signed char* x,
                             int rows, int cols) {
  std::vector<signed char> reordered(cols + kPerVector);
  for (long c = 0; c < cols; ++c) reordered[c - c % kPerVector + c % 4 * kBytes + c % kPerVector / 4] = x[c];
  const int sum_of_x = std::accumulate(x, x + cols, 0);
#pragma omp parallel for schedule(dynamic, ROWS_PER_TURN)
  for (long row = 0; row < rows; ++row)
    y[row] = scales[row] * static_cast<float>(dot(weights + row * (cols / 4), reordered.data(), cols) - sum_of_x);
}
