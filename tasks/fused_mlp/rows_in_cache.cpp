// A few rows go through all layers while they are in the first cache. The weights are widened and turned once, so that
// a tile of sums takes a vector of them times one number of each row.
//
// hone: tune ROWS = 6, 4, 12
// hone: define WIDTH = width
#include <algorithm>
#include <hone/vector.hpp>
#include <vector>

using hone::bf16, hone::Floats, hone::kLanes;
using Tile = float[ROWS][WIDTH];

static void apply_layer(Tile& to, const Tile& from, const float* turned, const bf16* biases, float floor) {
  for (long col = 0; col < WIDTH; col += 2L * kLanes) {
    Floats sums[ROWS][2];
    for (auto& row : sums) row[0] = hone::load(biases + col), row[1] = hone::load(biases + col + kLanes);
    for (long p = 0; p < WIDTH; ++p) {
      const Floats weights[] = {hone::load(turned + p * WIDTH + col), hone::load(turned + p * WIDTH + col + kLanes)};
#pragma GCC unroll 24
      for (int i = 0; i < 2 * ROWS; ++i) sums[i / 2][i % 2] += from[i / 2][p] * weights[i % 2];
    }
#pragma GCC unroll 24
    for (long i = 0; i < 2L * ROWS; ++i)
      hone::store(to[i / 2] + col + i % 2 * kLanes, hone::max(hone::broadcast(floor), sums[i / 2][i % 2]));
  }
}

extern "C" void fused_mlp(bf16* y, const bf16* x, const bf16* weights, const bf16* biases, int rows, int layers,
                          int /*width*/) {
  constexpr long kLayer = long{WIDTH} * WIDTH;
  std::vector<float> turned(layers * kLayer);
  for (long i = 0; i < layers * kLayer; ++i)
    turned[i - i % kLayer + i % WIDTH * WIDTH + i % kLayer / WIDTH] = weights[i];
#pragma omp parallel for
  for (long top = 0; top < rows; top += ROWS) {
    const long count = std::min<long>(ROWS, rows - top) * WIDTH;
    Tile tiles[2] = {};
    for (long i = 0; i < count; i += kLanes)
      hone::store(tiles[0][i / WIDTH] + i % WIDTH, hone::load(x + top * WIDTH + i));
    for (long layer = 0; layer < layers; ++layer) {
      apply_layer(tiles[1 - layer % 2], tiles[layer % 2], &turned[layer * kLayer], biases + layer * WIDTH,
                  layer < layers - 1 ? 0 : -__builtin_inff());
    }
    for (long i = 0; i < count; i += kLanes)
      hone::store(y + top * WIDTH + i, hone::load(tiles[layers % 2][i / WIDTH] + i % WIDTH));
  }
}
