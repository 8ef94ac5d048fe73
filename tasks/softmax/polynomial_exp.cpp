// The library's exp takes one value at a time; a polynomial takes a whole vector. Each exponential
// is computed once and waits in cache for the row's sum, and that arithmetic hides the memory traffic.
//
// hone: tune PREFETCH = 1, 0
// hone: tune ROWS_PER_TURN = 64, 16, 256
// hone: tune UNROLL = 4, 2, 8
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

// Lanes past `count` are minus infinity, which changes neither the maximum nor the sum.
static Chunk load(const bf16* from, int count) {
  Words words = Words{} + 0xff80ff80;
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

static Floats max(Floats a, Floats b) { return a > b ? a : b; }

// exp(x) = 2^n exp(r) for x <= 0, where n is whole and |r| <= ln(2) / 2. The relative error is below 1e-6.
static Floats exp_of_negative(Floats x) {
  // Adding this rounds to a whole number, and leaves its biased exponent in the low bits.
  constexpr float kRounder = 0x1.8p23f + 127;
  x = max(Floats{} - 88, x);  // At -88 the biased exponent is 0, and so is the result.
  const Floats rounded = x * 1.44269504f + kRounder;
  const Floats n = rounded - kRounder;
  const Floats r = x - n * 0.693359375f + n * 2.12194440e-4f;  // ln(2) in two parts, the first product exact.
  const Floats exp_r =
      1 + r * (0.99999970f + r * (0.49999150f + r * (0.16667636f + r * (0.04189793f + r * 0.00829031f))));
  return exp_r * Floats(Words(rounded) << 23);
}

static float row_max(const bf16* x, int cols) {
  Floats lanes = Floats{} - __builtin_inff();
  for_each_chunk(cols, [&](int c, int count) {
    const auto [even, odd] = load(x + c, count);
    lanes = max(lanes, max(even, odd));
  });
  float largest = lanes[0];
  for (int lane = 1; lane < kLanes; ++lane) largest = lanes[lane] > largest ? lanes[lane] : largest;
  return largest;
}

static void softmax_row(bf16* y, const bf16* x, int cols, const bf16* next_x, Chunk* exps) {
  const float largest = row_max(x, cols);
  Floats sums = {};
  for_each_chunk(cols, [&](int c, int count) {
    if (PREFETCH) {
      __builtin_prefetch(next_x + c);
      __builtin_prefetch(y + c, /*for writing*/ 1);
    }
    const Chunk value = load(x + c, count);
    const Floats even = exp_of_negative(value.even - largest), odd = exp_of_negative(value.odd - largest);
    exps[c / kChunk] = {even, odd};
    sums += even + odd;
  });

  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += sums[lane];
  const float scale = 1 / sum;
  for_each_chunk(cols, [=](int c, int count) {
    const auto& [even, odd] = exps[c / kChunk];
    store(y + c, count, even * scale, odd * scale);
  });
}

extern "C" void softmax(bf16* y, const bf16* x, int rows, int cols) {
  constexpr int kLongestRow = 131072;  // The limit of `cols` in task.toml.
  static thread_local Chunk exps[kLongestRow / kChunk];
#pragma omp parallel for schedule(dynamic, ROWS_PER_TURN)
  for (long row = 0; row < rows; ++row) {
    const long next = row + 1 < rows ? row + 1 : row;
    softmax_row(y + row * cols, x + row * cols, cols, x + next * cols, exps);
  }
}
