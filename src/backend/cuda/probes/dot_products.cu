// For each row of operands, c + a . b on the tensor cores in f16, bf16 and tf32. A row is a[16], b[16] and c, which all
// three types hold exactly. Every row of the MMA's left tile is a, and every column of its right one b.
//
// hone: arch sm_80+
// hone: launch multiply<<<rows, 32>>>(y, x)
#include <hone/tile/formats.cuh>

using hone::tile::Format;

template <Format kFormat>
__device__ float dot_product(const float* a, const float* b, float c) {
  using Panel = hone::tile::Panel<kFormat>;
  constexpr int kHalf = 4 * Panel::kPerWord;
  float sums[4] = {c, c, c, c};
  for (int start = 0; start < 16; start += 2 * kHalf) {
    const int k = start + threadIdx.x % 4 * Panel::kPerWord;
    const unsigned first = Panel::high_word(a + k), second = Panel::high_word(a + k + kHalf);
    hone::mma<Panel::kType>(sums, {first, first, second, second},
                            {Panel::high_word(b + k), Panel::high_word(b + k + kHalf)});
  }
  return sums[0];
}

__global__ void multiply(float* y, const float* x) {
  const float *const a = x + 33 * blockIdx.x, *const b = a + 16, c = a[32];
  const float results[] = {dot_product<Format::f16>(a, b, c), dot_product<Format::bf16>(a, b, c),
                           dot_product<Format::tf32>(a, b, c)};
  if (threadIdx.x < 3) y[3 * blockIdx.x + threadIdx.x] = results[threadIdx.x];
}
