// A core widens ROWS rows of weights once, and multiplies every row of x with them while they are in its cache.
//
// hone: tune ROWS = 4, 8, 2
#include <algorithm>
#include <hone/vector.hpp>
#include <vector>

using hone::bf16, hone::Floats, hone::kLanes;

constexpr long kGroup = 128;

static void unpack(float* to, const signed char* w, const bf16* scales, long k) {
  for (long group = 0; group < k; group += kGroup) {
    const float scale = scales[group / kGroup];
    for (long p = group; p < group + kGroup; p += 2) {
      to[p] = static_cast<float>((w[p / 2] & 7) - (w[p / 2] & 8)) * scale;
      to[p + 1] = static_cast<float>(w[p / 2] >> 4) * scale;
    }
  }
}

extern "C" void gemm_int4(bf16* y, const bf16* x, const signed char* w, const bf16* scales, int m, int n, int k) {
#pragma omp parallel
  {
    std::vector<float> weights(long{ROWS} * k);
#pragma omp for
    for (long first = 0; first < n; first += ROWS) {
      const long count = std::min<long>(ROWS, n - first);
      unpack(weights.data(), w + first * k / 2, scales + first * k / kGroup, count * k);
      for (long row = 0; row < m; ++row) {
        Floats sums[ROWS] = {};
        for (long p = 0; p < k; p += kLanes) {
          const Floats from_x = hone::load(x + row * k + p);
          for (long i = 0; i < ROWS; ++i) sums[i] += from_x * hone::load(&weights[i * k + p]);
        }
        for (long i = 0; i < count; ++i) y[row * n + first + i] = hone::sum_of_lanes(sums[i]);
      }
    }
  }
}
