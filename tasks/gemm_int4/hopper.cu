// It computes y transposed. The weights are then the MMAs' left operand, which the threads make in their registers, and
// the few rows of x are the columns, of which an MMA can have as few as 16. A thread's weights come out in an order of
// their own, so a first kernel puts the small x into that order, and the weights stay as they are stored.
// Where there are too few tiles to fill the card, k is split, and the last block of a tile adds the parts.
//
// hone: arch sm_90a
// hone: tune BANDS = 2, 1
// hone: tune MOST_STAGES = 4, 3, 6
// hone: define BN = m <= 16 ? 16 : m <= 32 ? 32 : m <= 64 ? 64 : 128
// hone: define STEPS = cdiv(k, 256)
// hone: define TILES = cdiv(n, 128 * BANDS)
// hone: define SPLITS = max(1, min(SM_COUNT / TILES, STEPS / 4))
// hone: scratch bf16 ordered[m, STEPS * 256]
// hone: scratch f32 parts[SPLITS > 1 ? TILES * SPLITS * 128 * BANDS * BN : 1]
// hone: scratch u32 finished[TILES]
// hone: map x_map = ordered in tiles of [BN, 64]
// hone: map w_map = w in tiles of [128 * BANDS, 128]
// hone: launch reorder<<<dim3(STEPS, m), 256>>>(ordered, finished, x, k, TILES)
// hone: launch multiply<<<dim3(TILES, SPLITS), 384, 227 << 10>>>(y, parts, finished, x_map, w_map, scales, m, n, k)
#include <cuda_bf16.h>

#include <hone/tile.cuh>

using namespace hone::tile;
using bf16 = __nv_bfloat16;

constexpr int kConsumers = 2, kGroup = 128, BM = 64 * kConsumers * BANDS, BK = 256;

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

// Under the exponent of 128, four bits with their sign flipped are 136 plus the weight.
__device__ __forceinline__ unsigned two_weights(unsigned word, int i, unsigned twice_scale) {
  constexpr unsigned kTwice136 = 0x43084308;
  unsigned pair;
  asm("lop3.b32 %0, %1, 0x000f000f, %2, (0xf0 & 0xcc) ^ 0xaa;" : "=r"(pair) : "r"(word >> 4 * i), "r"(kTwice136));
  asm("sub.rn.bf16x2 %0, %0, %1; mul.rn.bf16x2 %0, %0, %2;" : "+r"(pair) : "r"(kTwice136), "r"(twice_scale));
  return pair;
}

// Half a step of the 64 rows from `top` on.
__device__ __forceinline__ Bf16s<64, BK / 2> dequantise(SharedBytes<BM>& w, int top, int half,
                                                        const unsigned (&scales)[2]) {
  Bf16s<64, BK / 2> weights;
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    const uint4 words = w.piece(top + Sums::row(2 * row), 16 * (lane() % 4) + 8 * half);
#pragma unroll
    for (int i = 0; i < 16; ++i)
      weights.words[2 * i + row] = two_weights((&words.x)[i / 4], i % 4, scales[row] * 0x10001);
  }
  return weights;
}

// Returns false in all but a tile's last block, whose sums become those of all its blocks.
__device__ __forceinline__ bool merge_splits(Sums (&sums)[BANDS], float* parts, unsigned* finished) {
  constexpr int kThreads = kConsumers * kWarpgroupThreads, kCount = BANDS * Sums::kCount;
  const auto part = [&](int split, int i) {
    return parts + ((blockIdx.x * gridDim.y + split) * kCount + i) * kThreads + threadIdx.x;
  };
  const auto own = [&](int i) -> float& { return sums[i / Sums::kCount].values[i % Sums::kCount]; };
#pragma unroll
  for (int i = 0; i < kCount; ++i) *part(blockIdx.y, i) = own(i), own(i) = 0;
  __threadfence();
  sync_consumers<kConsumers>();
  if (!any_consumer<kConsumers>(threadIdx.x == 0 && atomicAdd(finished + blockIdx.x, 1) == gridDim.y - 1)) return false;
  __threadfence();
  for (int split = 0; split < gridDim.y; ++split) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) own(i) += __ldcg(part(split, i));
  }
  return true;
}

__global__ void __launch_bounds__(384, 1)
    multiply(bf16* y, float* parts, unsigned* finished, const __grid_constant__ Map<BN> x,
             const __grid_constant__ Map<BM> w, const unsigned short* __restrict__ scales, int m, int n, int k) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init(kConsumers);
  __syncthreads();
  const int first = cdiv(k, BK) * blockIdx.y / gridDim.y, end = cdiv(k, BK) * (blockIdx.y + 1) / gridDim.y;
  const int top = blockIdx.x * BM, groups = k / kGroup;

  const auto produce = [&] {
    auto inputs = shared.inputs.producer();
    for (int step = first; step < end; ++step) {
      const auto [stage, landed] = inputs.acquire();
      start_load(stage.w, w, {top, step * BK / 2}, landed);
      for (int half = 0; half < 2; ++half) start_load(stage.x[half], x, {0, step * BK + half * BK / 2}, landed);
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer();
    const auto top_of = [&](int band) { return 64 * (consumer * BANDS + band); };
    struct Scales {
      unsigned of_band[BANDS][2];
    };
    const auto scales_at = [&](int step) {
      Scales own;
      const int group = min(2 * step + lane() % 4 / 2, groups - 1);
#pragma unroll
      for (int i = 0; i < 2 * BANDS; ++i)
        own.of_band[i / 2][i % 2] = scales[min(top + top_of(i / 2) + Sums::row(2 * i), n - 1) * groups + group];
      return own;
    };

    Sums sums[BANDS] = {};
    Scales next = scales_at(first);
    for (int step = first; step < end; ++step) {
      const Scales now = next;
      next = scales_at(step + 1);
      Stage& stage = inputs.acquire();
#pragma unroll
      for (int i = 0; i < 2 * BANDS; ++i) {
        const int band = i % BANDS, half = i / BANDS;
        Bf16s<64, BK / 2> weights = dequantise(stage.w, top_of(band), half, now.of_band[band]);
        start_product(sums[band], weights, transposed(stage.x[half]), true);
        wait_for_products(sums[band]);
      }
      inputs.release();
    }

    if (gridDim.y > 1 && !merge_splits(sums, parts, finished)) return;
#pragma unroll
    for (int band = 0; band < BANDS; ++band) {
      const int left = top + top_of(band);
      sums[band].for_each([&](float sum, int col, int row) {
        if (row < m && left + col < n) y[row * n + left + col] = sum;
      });
    }
  };

  split_roles<kConsumers>(produce, consume);
}
