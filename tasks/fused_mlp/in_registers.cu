// All weights stay in shared memory, and each warp takes its rows through all layers. An MMA leaves its result in the
// registers as the next one wants its left operand, so only x and y ever move.
//
// hone: arch sm_80+
// hone: tune WARPS = 8, 4, 16
// hone: tune HELD = 128, 256
// hone: require WARPS * HELD <= 2048
// hone: define WIDTH = width
// hone: launch mlp<<<min(cdiv(rows * width, 16 * HELD * WARPS), 2 * SM_COUNT), 32 * WARPS, 2 * layers * width * width>>>(y, x, weights, biases, rows, layers)
#include <cuda_bf16.h>

#include <hone/tile/warp_mma.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;
using Rows = Bf16s<16, WIDTH>;
using Weights = Shared<WIDTH, WIDTH>;

// A warp's tiles of 16 rows, which share each read of the weights.
constexpr int kTiles = HELD / WIDTH;

// Each result is raised to the floor, which is 0 for a ReLU.
__device__ void apply_layer(Rows (&tiles)[kTiles], const Weights& weights, const bf16* biases, float floor) {
  Rows results[kTiles];
#pragma unroll
  for (int first = 0; first < WIDTH; first += 16) {
    Rows of_outputs;
    load(of_outputs, weights, first, 0);
    Floats<16, 16> start;
    start.for_each([&](float& sum, int, int col) { sum = float(biases[first + col]); });
#pragma unroll
    for (int t = 0; t < kTiles; ++t) {
      Floats<16, 16> sums = start;
      add_product(sums, tiles[t], transposed(of_outputs));
      const auto rounded = to_bf16(map([=](float sum) { return fmaxf(sum, floor); }, sums));
#pragma unroll
      for (int i = 0; i < 4; ++i) results[t].words[first / 4 + i] = rounded.words[i];
    }
  }
#pragma unroll
  for (int t = 0; t < kTiles; ++t) tiles[t] = results[t];
}

__global__ void __launch_bounds__(32 * WARPS, WIDTH == 64 ? 2048 / (WARPS * HELD) : 1)
    mlp(bf16* y, const bf16* x, const bf16* weights, const bf16* __restrict__ biases, int rows, int layers) {
  Weights* held = &shared_storage<Weights>();
  for (int layer = 0; layer < layers; ++layer)
    start_copy<32 * WARPS>(held[layer], Matrix<const bf16>{weights, layers * WIDTH, WIDTH}, layer * WIDTH, 0);
  hone::close_batch();
  hone::wait_for_batches();
  __syncthreads();

  constexpr int kRows = 16 * kTiles;
  for (int top = (blockIdx.x * WARPS + threadIdx.x / 32) * kRows; top < rows; top += gridDim.x * WARPS * kRows) {
    Rows tiles[kTiles];
#pragma unroll
    for (int t = 0; t < kTiles; ++t) load(tiles[t], Matrix<const bf16>{x, rows, WIDTH}, top + 16 * t, 0);
    for (int layer = 0; layer < layers; ++layer)
      apply_layer(tiles, held[layer], biases + layer * WIDTH, layer < layers - 1 ? 0 : -INFINITY);
#pragma unroll
    for (int t = 0; t < kTiles; ++t) store(Matrix<bf16>{y, rows, WIDTH}, tiles[t], top + 16 * t, 0);
  }
}
