// A packed GEMM in f32. The operands are widened through a table, and scaled, as they are packed.
//
// hone: tune HEIGHT = 192, 96, 384
// hone: tune WIDTH = 256, 128, 512
#include <array>
#include <hone/narrow.hpp>
#include <hone/product.hpp>

extern "C" void gemm_fp8(hone::bf16* c, const hone::e4m3* a, const float* a_scales, const hone::e4m3* b,
                         const float* b_scales, int m, int n, int k) {
  std::array<float, 256> widened{};
  for (hone::e4m3 number{}; float& value : widened) value = number, ++number.bits;
  const long blocks = (k + 127) / 128;
  const auto from_a = [&](long, long row, long begin, long end, float* line) {
    for (long p = begin; p < end; ++p) *line++ = widened[a[row * k + p].bits] * a_scales[p / 128 * m + row];
  };
  const auto from_b = [&](long, long col, long begin, long end, float* line) {
    for (long p = begin; p < end; ++p) *line++ = widened[b[col * k + p].bits] * b_scales[col / 128 * blocks + p / 128];
  };
  const auto finish = [&](long, long row, long begin, long end, const float* sums) {
    for (long col = begin; col < end; ++col) c[row * n + col] = *sums++;
  };
  hone::multiply_in_blocks<float, HEIGHT, WIDTH, 128>(1, m, n, k, hone::ByRows{from_a}, hone::ByColumns{from_b},
                                                      finish);
}
