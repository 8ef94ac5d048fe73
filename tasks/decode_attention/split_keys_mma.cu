// The keys of each cache are split among enough blocks to fill the card, and the last to finish merges their
// parts. A warp takes 16 keys at a time for all the queries that share them, straight from memory to the tensor cores.
//
// hone: tune WARPS = 8, 4
// hone: tune WARPS_PER_SM = 8, 12
// hone: tune WAVES = 1, 2, 4
// hone: tune LOAD = normal, l2_only, streaming
// hone: require WARPS_PER_SM % WARPS == 0
// hone: arch sm_80+
// hone: define DIM = dim
// hone: define WAVE = SM_COUNT * WARPS_PER_SM / WARPS
// hone: define FILLING = min(WAVE / (batch * kv_heads), seq / (16 * WARPS))
// hone: define BALANCING = min(WAVES * WAVE / (batch * kv_heads), seq / (256 * WARPS))
// hone: define SPLITS = max(1, max(FILLING, BALANCING))
// hone: scratch f32 part_sums[batch * kv_heads * queries, SPLITS, dim]
// hone: scratch f32 part_exps[batch * kv_heads * queries, SPLITS, 2]
// hone: launch attend<<<dim3(SPLITS, batch * kv_heads), 32 * WARPS>>>(y, part_sums, part_exps, q, k, v, queries, seq, scale)
#include <hone/decode.cuh>

using bf16 = __nv_bfloat16;
using hone::ExpSum;
using Part = hone::AttentionPart;
using Warp = hone::DecodingWarp<bf16, DIM, hone::Cache::LOAD>;

constexpr int kBatch = 16;             // The parts that a thread has in flight while it merges.
constexpr int kMostCaches = 256 * 64;  // The limit in task.toml.

// How many of a cache's blocks have finished. The last sets it back to zero, so launches must not overlap.
__device__ unsigned finished[kMostCaches];

// Tells every thread whether this block is its cache's last. If so, it can see what the others wrote.
__device__ bool finishes_last() {
  __threadfence();
  __syncthreads();
  const bool last =
      __syncthreads_or(threadIdx.x == 0 && atomicInc(finished + blockIdx.y, gridDim.x - 1) == gridDim.x - 1);
  if (last) __threadfence();
  return last;
}

__global__ void __launch_bounds__(32 * WARPS, WARPS_PER_SM / WARPS)
    attend(bf16* __restrict__ y, float4* part_sums, float2* part_exps, const bf16* __restrict__ q,
           const bf16* __restrict__ k, const bf16* __restrict__ v, int queries, int seq, float scale) {
  const int split = blockIdx.x, splits = gridDim.x, warp = threadIdx.x / 32;
  const size_t cache = blockIdx.y, first_query = cache * queries;

  Warp mine(q + first_query * DIM, queries);
  const auto row_of = [&](int key) { return cache * seq + key; };
  mine.walk(k, v, row_of, (split * WARPS + warp) * Warp::kTileKeys, splits * WARPS * Warp::kTileKeys, seq, scale);

  constexpr int kFours = DIM / 4;
  __shared__ float4 sums[WARPS][Warp::kMostQueries][kFours + 1];
  __shared__ ExpSum exps[WARPS][Warp::kMostQueries];
  mine.report([&](int query, ExpSum own) { exps[warp][query] = own; },
              [&](int query, int four, float4 own) { sums[warp][query][four] = own; });
  __syncthreads();

  y += first_query * DIM;
  for (int i = threadIdx.x; i < queries * kFours; i += 32 * WARPS) {
    const int query = i / kFours, four = i % kFours;
    Part part = {exps[0][query], sums[0][query][four]};
    for (int other = 1; other < WARPS; ++other) part.add({exps[other][query], sums[other][query][four]});
    if (splits == 1) {
      part.finish(y + 4 * i);
    } else {
      const size_t slot = (first_query + query) * splits + split;
      part_sums[slot * kFours + four] = part.sums;
      if (four == 0) part_exps[slot] = {part.exps.max, part.exps.sum};
    }
  }
  if (splits == 1 || !finishes_last()) return;

  for (int i = threadIdx.x; i < queries * kFours; i += 32 * WARPS) {
    const size_t first_slot = (first_query + i / kFours) * splits;
    Part whole = {hone::no_exps(), {}};
    for (int batch = 0; batch < splits; batch += kBatch) {
      Part parts[kBatch];
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        const size_t slot = first_slot + min(batch + j, splits - 1);
        const float2 pair = __ldcg(part_exps + slot);
        parts[j] = {{pair.x, pair.y}, __ldcg(part_sums + slot * kFours + i % kFours)};
      }
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        if (batch + j < splits) whole.add(parts[j]);
      }
    }
    whole.finish(y + 4 * i);
  }
}
