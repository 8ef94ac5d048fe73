// It computes y transposed. The weights are then the MMAs' left operand, which the threads make in their registers, and
// the few rows of x are the columns, of which an MMA can have as few as 16. A thread's weights come out in an order of
// their own, so a first kernel puts the small x into that order, and the weights stay as they are stored.
// Where there are too few tiles to fill the card, k is split, and the last block of a tile adds the parts.
//
// hone: arch sm_90a
// hone: tune MOST_CONSUMERS = 4, 2
// hone: tune MOST_STAGES = 4, 3, 6
// hone: define BN = m <= 16 ? 16 : m <= 32 ? 32 : m <= 64 ? 64 : 128
// hone: define CONSUMERS = m <= 64 ? MOST_CONSUMERS : 2
// hone: define STEPS = cdiv(k, 256)
// hone: define TILES = cdiv(n, 64 * CONSUMERS)
// hone: define SPLITS = max(1, min(SM_COUNT / TILES, STEPS / 4))
// hone: scratch bf16 ordered[m, STEPS * 256]
// hone: scratch f32 parts[SPLITS > 1 ? TILES * SPLITS * 64 * CONSUMERS * BN : 1]
// hone: scratch u32 finished[TILES]
// hone: map x_map = ordered in tiles of [BN, 64]
// hone: map w_map = w in tiles of [64 * CONSUMERS, 128]
// hone: launch reorder<<<dim3(STEPS, m), 256>>>(ordered, finished, x, k, TILES)
// hone: launch multiply<<<dim3(TILES, SPLITS), 128 * CONSUMERS + 32, 227 << 10>>>(y, parts, finished, x_map, w_map, scales, m, n, k)
#include <cuda_bf16.h>

#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;

constexpr int kThreads = CONSUMERS * kWarpgroupThreads, kGroup = 128, BM = 64 * CONSUMERS, BK = 256;

using Sums = Floats<64, BN>;

struct Stage {
  SharedBytes<BM> w;
  Shared<BN, BK / 2> x[2];
};

constexpr int kFittingStages = (226 << 10) / sizeof(Stage);

struct Storage {
  Pipeline<Stage, (kFittingStages < MOST_STAGES ? kFittingStages : MOST_STAGES)> inputs;
};

// The lane at `place` in a quad reads weights 64 * place onwards of a step. Of each word, weights i and i + 4 are a pair.
__global__ void reorder(bf16* ordered, unsigned* finished, const bf16* x, int k, int tiles) {
  const int d = threadIdx.x, place = d / 2 % 4, word = d / 32, i = d / 8 % 4;
  const int from = blockIdx.x * BK + 64 * place + 8 * word + i + d % 2 * 4;
  ordered[(blockIdx.y * gridDim.x + blockIdx.x) * BK + d] = from < k ? x[blockIdx.y * k + from] : bf16(0.0f);
  for (int tile = d; blockIdx.x + blockIdx.y == 0 && tile < tiles; tile += BK) finished[tile] = 0;
}

// The low eight bits of a bf16 number count steps of 2^-133. So a mask makes a number of either half of them, and one
// multiply-add centres and scales it. The weights come out kBoost times too small, which leaves room for scales up to 2^40.
constexpr float kBoost = 0x1p45f;

struct Scale {
  unsigned of_half[2], offset;

  __device__ __forceinline__ explicit Scale(float scale)
      : of_half{twice(scale * 0x1p88f), twice(scale * 0x1p84f)}, offset(twice(scale * (-8 / kBoost))) {}

  __device__ __forceinline__ static unsigned twice(float value) {
    return hone::seconds(__float_as_uint(value), __float_as_uint(value));
  }

  /// Weights i and i + 4 of a word. With its sign flipped, each is 8 too large.
  __device__ __forceinline__ unsigned two_weights(unsigned word, int i) const {
    unsigned pair;
    asm("lop3.b32 %0, %1, %2, %3, (0xf0 & 0xcc) ^ 0xaa;"
        : "=r"(pair)
        : "r"(word >> i / 2 * 8), "r"(0x000f000f << i % 2 * 4), "r"(0x00080008 << i % 2 * 4));
    asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(of_half[i % 2]), "r"(offset));
    return pair;
  }
};

// Half a step of a consumer's rows.
__device__ __forceinline__ Bf16s<64, BK / 2> dequantise(SharedBytes<64>& w, int half, const Scale (&scales)[2]) {
  Bf16s<64, BK / 2> weights;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const uint4 words = w.piece(Sums::row(2 * row), 16 * (lane() % 4) + 8 * half);
#pragma unroll
    for (int i = 0; i < 16; ++i) weights.words[2 * i + row] = scales[row].two_weights((&words.x)[i / 4], i % 4);
  }
  return weights;
}

// Returns false in all but a tile's last block, whose sums become those of all its blocks.
__device__ __forceinline__ bool merge_splits(Sums& sums, float* parts, unsigned* finished) {
  parts += blockIdx.x * gridDim.y * sums.kCount * kThreads + threadIdx.x;
#pragma unroll
  for (int i = 0; i < sums.kCount; ++i) parts[(blockIdx.y * sums.kCount + i) * kThreads] = sums.values[i];
  __threadfence();
  sync_consumers<CONSUMERS>();
  if (!any_consumer<CONSUMERS>(threadIdx.x == 0 && atomicAdd(finished + blockIdx.x, 1) == gridDim.y - 1)) return false;
  __threadfence();
  sums = {};
  for (int split = 0; split < gridDim.y; ++split) {
#pragma unroll
    for (int i = 0; i < sums.kCount; ++i) sums.values[i] += __ldcg(parts + (split * sums.kCount + i) * kThreads);
  }
  return true;
}

__global__ void __launch_bounds__(kThreads + 32, 1)
    multiply(bf16* y, float* parts, unsigned* finished, const __grid_constant__ Map<BN> x,
             const __grid_constant__ Map<BM> w, const bf16* scales, int m, int n, int k) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(CONSUMERS);
  __syncthreads();
  const int first = cdiv(k, BK) * blockIdx.y / gridDim.y, end = cdiv(k, BK) * (blockIdx.y + 1) / gridDim.y;
  const int consumer = warp() / 4, top = blockIdx.x * BM + 64 * consumer, groups = k / kGroup;

  if (consumer == CONSUMERS) {
    if (!is_elected()) return;
    auto inputs = shared.inputs.producer();
    for (int step = first; step < end; ++step) {
      const auto [stage, landed] = inputs.acquire();
      start_load(stage.w, w, {int(blockIdx.x) * BM, step * BK / 2}, landed);
      for (int half = 0; half < 2; ++half) start_load(stage.x[half], x, {0, step * BK + half * BK / 2}, landed);
    }
    return;
  }

  auto inputs = shared.inputs.consumer();
  const auto scale_at = [&](int step, int row) {
    return scales[min(top + Sums::row(2 * row), n - 1) * groups + min(2 * step + lane() % 4 / 2, groups - 1)];
  };
  Sums sums = {};
  bf16 next[] = {scale_at(first, 0), scale_at(first, 1)};
  for (int step = first; step < end; ++step) {
    const Scale own[] = {Scale(next[0]), Scale(next[1])};
    for (int row = 0; row < 2; ++row) next[row] = scale_at(step + 1, row);
    Stage& stage = inputs.acquire();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      Bf16s<64, BK / 2> weights = dequantise(stage.w.band<64>(consumer), half, own);
      start_product(sums, weights, transposed(stage.x[half]), true);
      wait_for_products(sums);
    }
    inputs.release();
  }

  if (gridDim.y > 1 && !merge_splits(sums, parts, finished)) return;
  sums.for_each([&](float sum, int col, int row) {
    if (row < m && top + col < n) y[row * n + top + col] = sum * kBoost;
  });
}
