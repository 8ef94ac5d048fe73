// The tiles of 16 keys of all sequences and heads form one list, of which each warp of the card takes an equal share. So
// ragged lengths leave no warp idle. A share may hold parts of several caches, and a second kernel merges each cache's.
//
// hone: tune WARPS_PER_SM = 12, 8, 16
// hone: tune WAVES = 1, 2
// hone: tune LOAD = l2_only, normal
// hone: arch sm_80+
// hone: define DIM = dim
// hone: define PAGE = page
// hone: define BLOCKS = min(SM_COUNT * WARPS_PER_SM * WAVES / 4, cdiv(batch * kv_heads * span * page, 256))
// hone: scratch i32 starts[batch + 1]
// hone: scratch f32 part_sums[batch * kv_heads + 4 * BLOCKS, queries, dim]
// hone: scratch f32 part_exps[batch * kv_heads + 4 * BLOCKS, queries, 2]
// hone: launch attend<<<BLOCKS, 128>>>(starts, part_sums, part_exps, q, k, v, table, lengths, batch, kv_heads, queries, span, scale * k_scale)
// hone: launch merge<<<dim3(batch, kv_heads, queries), 128>>>(y, starts, part_sums, part_exps, 4 * BLOCKS, v_scale)
#include <hone/decode.cuh>

using bf16 = __nv_bfloat16;
using hone::AttentionPart, hone::ExpSum, hone::T;
using Warp = hone::DecodingWarp<T, DIM, hone::Cache::LOAD>;

constexpr int kThreads = 128, kTile = Warp::kTileKeys, kFours = DIM / 4;
constexpr int kMostBatch = 512;  // The limit in task.toml.

// `starts[s]` counts the tiles of one head in the sequences before s. A part of a cache is kept at cache + warp.
struct TileList {
  const int* starts;
  int batch, kv_heads, warps;

  __device__ int size() const { return starts[batch] * kv_heads; }
  __device__ int share() const { return max((size() + warps - 1) / warps, 4); }
  __device__ int tiles_of(int sequence) const { return starts[sequence + 1] - starts[sequence]; }
  __device__ int first_of(int sequence, int head) const {
    return starts[sequence] * kv_heads + head * tiles_of(sequence);
  }

  __device__ int sequence_at(int tile) const {
    int sequence = 0;
    for (int step = kMostBatch / 2; step > 0; step /= 2) {
      if (sequence + step < batch && starts[sequence + step] * kv_heads <= tile) sequence += step;
    }
    return sequence;
  }
};

__device__ void count_tiles(int* starts, const int* lengths, int batch) {
  constexpr int kEach = kMostBatch / kThreads;
  const int first = kEach * threadIdx.x;
  int through[kEach];
  for (int i = 0, sum = 0; i < kEach; ++i)
    through[i] = sum += first + i < batch ? (lengths[first + i] + kTile - 1) / kTile : 0;
  const int before = hone::block_prefix_sum(through[kEach - 1]);
  for (int i = 0; i < kEach; ++i) starts[first + i + 1] = before + through[i];
  if (threadIdx.x == 0) starts[0] = 0;
  __syncthreads();
}

__global__ void __launch_bounds__(kThreads, WARPS_PER_SM / 4)
    attend(int* starts, float4* part_sums, ExpSum* part_exps, const bf16* __restrict__ q, const T* __restrict__ k,
           const T* __restrict__ v, const int* __restrict__ table, const int* __restrict__ lengths, int batch,
           int kv_heads, int queries, int span, float scale) {
  __shared__ int own_starts[kMostBatch + 1];
  count_tiles(own_starts, lengths, batch);
  for (int i = threadIdx.x; blockIdx.x == 0 && i <= batch; i += kThreads) starts[i] = own_starts[i];

  const TileList list{own_starts, batch, kv_heads, int(4 * gridDim.x)};
  const int warp = 4 * blockIdx.x + threadIdx.x / 32, end = min((warp + 1) * list.share(), list.size());
  for (int tile = warp * list.share(); tile < end;) {
    const int sequence = list.sequence_at(tile), tiles = list.tiles_of(sequence);
    const int head = (tile - list.first_of(sequence, 0)) / tiles, first = list.first_of(sequence, head);
    const int cache = sequence * kv_heads + head, stop = min(first + tiles, end);
    const auto row_of = [&](unsigned key) {
      return size_t(table[sequence * span + key / PAGE] * kv_heads + head) * PAGE + key % PAGE;
    };
    Warp mine(q + cache * queries * DIM, queries);
    mine.walk(k, v, row_of, (tile - first) * kTile, kTile, min((stop - first) * kTile, lengths[sequence]), scale);
    const int part = (cache + warp) * queries;
    mine.report(
        [&](int query, ExpSum exps) {
          if (query < queries) part_exps[part + query] = exps;
        },
        [&](int query, int four, float4 sums) {
          if (query < queries) part_sums[(part + query) * kFours + four] = sums;
        });
    tile = stop;
  }
}

// A block has one query. Its threads form groups, which take the parts in turn.
__global__ void __launch_bounds__(kThreads) merge(bf16* y, const int* starts, const float4* __restrict__ part_sums,
                                                  const ExpSum* __restrict__ part_exps, int warps, float v_scale) {
  constexpr int kGroups = kThreads / kFours;
  const int sequence = blockIdx.x, head = blockIdx.y, query = blockIdx.z, queries = gridDim.z;
  const int cache = sequence * gridDim.y + head, four = threadIdx.x % kFours;
  const TileList list{starts, int(gridDim.x), int(gridDim.y), warps};
  const int first = list.first_of(sequence, head), tiles = list.tiles_of(sequence);
  const int last_warp = tiles > 0 ? (first + tiles - 1) / list.share() : -1;
  AttentionPart whole = {hone::no_exps(), {}};
#pragma unroll 4
  for (int warp = first / list.share() + threadIdx.x / kFours; warp <= last_warp; warp += kGroups) {
    const int part = (cache + warp) * queries + query;
    whole.add({part_exps[part], part_sums[part * kFours + four]});
  }
  __shared__ AttentionPart of_thread[kThreads];
  of_thread[threadIdx.x] = whole;
  __syncthreads();
  if (threadIdx.x >= kFours) return;
  for (int group = 1; group < kGroups; ++group) whole.add(of_thread[group * kFours + four]);
  whole.finish(y + (cache * queries + query) * DIM + 4 * four, v_scale);
}
