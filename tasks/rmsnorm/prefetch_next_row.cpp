// Both passes work on whole vectors. The second finds its row in cache and would leave memory idle,
// so it fetches a later row meanwhile.
//
// hone: tune ROWS_AHEAD = 1, 0, 2
// hone: tune ROWS_PER_TURN = 64, 16, 256
// hone: tune UNROLL = 2, 1, 4
#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif
constexpr int kChunk = 2 * kLanes;
constexpr int kUnroll = UNROLL;

using bf16 = uint16_t;
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Floats = float __attribute__((vector_size(4 * kLanes)));

// A vector of bf16 values, widened. Each 32-bit word holds two, so a shift and a mask do it with no shuffle.
struct Chunk {
  Floats even, odd;
};

// Lanes past `count` are zero.
static Chunk load(const bf16* from, int count) {
  Words words = {};
  memcpy(&words, from, count * sizeof(bf16));
  return {Floats(words << 16), Floats(words & 0xffff0000)};
}

// Rounds to nearest, ties away from zero.
static void store(bf16* to, int count, Floats even, Floats odd) {
  const Words words = (Words(even) + 0x8000) >> 16 | ((Words(odd) + 0x8000) & 0xffff0000);
  memcpy(to, &words, count * sizeof(bf16));
}

// Calls visit(column, count) along a row. Only the last chunk can be short.
static void for_each_chunk(int cols, auto visit) {
  const int whole = cols - cols % kChunk;
#pragma GCC unroll kUnroll
  for (int c = 0; c < whole; c += kChunk) visit(c, kChunk);
  if (whole < cols) visit(whole, cols - whole);
}

static float sum_of_squares(const bf16* x, int cols) {
  Floats squares = {};
  for_each_chunk(cols, [&](int c, int count) {
    const auto [even, odd] = load(x + c, count);
    squares += even * even + odd * odd;
  });
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += squares[lane];
  return sum;
}

static void normalize_row(bf16* y, const bf16* x, const bf16* w, int cols, float eps, const bf16* later_x) {
  const float scale = 1 / __builtin_sqrtf(sum_of_squares(x, cols) / cols + eps);
  for_each_chunk(cols, [=](int c, int count) {
    if (ROWS_AHEAD > 0) __builtin_prefetch(later_x + c);
    const Chunk value = load(x + c, count), gain = load(w + c, count);
    store(y + c, count, value.even * scale * gain.even, value.odd * scale * gain.odd);
  });
}

extern "C" void rmsnorm(bf16* y, const bf16* x, const bf16* w, int rows, int cols, float eps) {
#pragma omp parallel for schedule(dynamic, ROWS_PER_TURN)
  for (long row = 0; row < rows; ++row) {
    const long later = row + ROWS_AHEAD < rows ? row + ROWS_AHEAD : row;
    normalize_row(y + row * cols, x + row * cols, w, cols, eps, x + later * cols);
  }
}
