// The rows are shared among the cores. Each gets three loops: the maximum, the sum of exponentials,
// the quotients.
#include <bit>
#include <cmath>
#include <cstdint>

using bf16 = uint16_t;  // The upper half of a float.

static float to_float(bf16 value) { return std::bit_cast<float>(uint32_t{value} << 16); }

// Rounds to nearest, ties to even.
static bf16 to_bf16(float value) {
  const uint32_t bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

extern "C" void softmax(bf16* y, const bf16* x, int rows, int cols) {
#pragma omp parallel for
  for (long row = 0; row < rows; ++row) {
    const bf16* in = x + row * cols;
    bf16* out = y + row * cols;
    float largest = to_float(in[0]);
    for (int c = 1; c < cols; ++c) largest = std::fmax(largest, to_float(in[c]));
    double sum = 0;
    for (int c = 0; c < cols; ++c) sum += std::exp(to_float(in[c]) - largest);
    for (int c = 0; c < cols; ++c) out[c] = to_bf16(std::exp(to_float(in[c]) - largest) / static_cast<float>(sum));
  }
}
