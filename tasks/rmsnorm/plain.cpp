// The rows are shared among the cores. Each gets two loops: sum the squares, then scale.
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

extern "C" void rmsnorm(bf16* y, const bf16* x, const bf16* w, int rows, int cols, float eps) {
#pragma omp parallel for
  for (long row = 0; row < rows; ++row) {
    const bf16* in = x + row * cols;
    bf16* out = y + row * cols;
    float squares = 0;
    for (int c = 0; c < cols; ++c) squares += to_float(in[c]) * to_float(in[c]);
    const float scale = 1 / std::sqrt(squares / cols + eps);
    for (int c = 0; c < cols; ++c) out[c] = to_bf16(to_float(in[c]) * scale * to_float(w[c]));
  }
}
