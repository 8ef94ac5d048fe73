// The rows are taken in the order of their adapters, so that each adapter comes from memory once.
//
// hone: tune CHUNK = 8, 2, 32
// hone: define RANK = rank
#include <algorithm>
#include <hone/vector.hpp>
#include <numeric>
#include <vector>

using hone::bf16, hone::load;

static void adapt(bf16* y, const bf16* x, const bf16* down, const bf16* up, long inputs, long outputs, float scale) {
  float low[RANK];
  for (long r = 0; r < RANK; ++r) {
    low[r] = scale * hone::sum_over(inputs, [&](long p, int count) {
               return load(down + r * inputs + p, count) * load(x + p, count);
             });
  }
  for (long col = 0; col < outputs; ++col) {
    y[col] = y[col] + hone::sum_over<1>(RANK, [&](long r, int count) {
               return load(up + col * RANK + r, count) * load(low + r, count);
             });
  }
}

extern "C" void lora(bf16* y, const bf16* x, const int* ids, const bf16* down, const bf16* up, int rows, int inputs,
                     int outputs, int /*rank*/, float scale) {
  std::vector<long> order(rows);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](long row) { return ids[row]; });
#pragma omp parallel for schedule(dynamic, CHUNK)
  for (const long row : order) {
    if (const long id = ids[row]; id >= 0)
      adapt(y + row * outputs, x + row * inputs, down + id * RANK * inputs, up + id * outputs * RANK, inputs, outputs,
            scale);
  }
}
