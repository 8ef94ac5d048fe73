// The loop of the task attention, over the listed blocks of keys. The lists differ in length, so each persistent block
// draws its next block of queries from a counter.
//
// hone: arch sm_90a
// hone: define DIM = dim
// hone: scratch i32 drawn[1]
// hone: map y_map = y[batch * heads, seq, dim] in tiles of [16, 64]
// hone: map q_map = q[batch * heads, seq, dim] in tiles of [64, 64]
// hone: map k_map = k[batch * heads, seq, dim] in tiles of [128, 64]
// hone: map v_map = v[batch * heads, seq, dim] in tiles of [128, 64]
// hone: zero drawn
// hone: launch attend<<<SM_COUNT, 384, 227 << 10>>>(y_map, drawn, q_map, k_map, v_map, counts, lists, batch * heads, heads, seq, scale)
#include <hone/tile/attention_pipeline.cuh>

using namespace hone::tile;

constexpr int kBlock = 128;

/// A block of queries. One with an empty list takes one step, past the last key.
struct Job {
  int layer, query, count;
  const int* list;

  __device__ __forceinline__ int steps() const { return max(count, 1); }
  __device__ __forceinline__ int key(int step, int seq) const { return count > 0 ? list[step] * kBlock : seq; }
};

struct Storage {
  AttentionPipeline<DIM, DIM, kBlock> inputs;
  Outbox<2, DIM / 64> outbox;
  Job jobs[2];  // The producer is at most one ahead.
};

__global__ void __launch_bounds__(384, 1)
    attend(const __grid_constant__ Map<16, 3> y, int* drawn, const __grid_constant__ Map<64, 3> q,
           const __grid_constant__ Map<kBlock, 3> k, const __grid_constant__ Map<kBlock, 3> v, const int* counts,
           const int* lists, int layers, int heads, int seq, float scale) {
  Storage& shared = shared_storage<Storage>();
  if (threadIdx.x == 0) shared.inputs.init();
  __syncthreads();

  const auto produce = [&] {
    auto inputs = shared.inputs.producer(q, k, v);
    const int blocks = cdiv(seq, kBlock);
    for (int turn = 0, index = blockIdx.x;; turn ^= 1) {
      const int list = index % (heads * blocks);
      const Job job =
          shared.jobs[turn] = {index / blocks, index % blocks * kBlock, counts[list], lists + list * blocks};
      if (job.layer >= layers) return inputs.finish();
      index = gridDim.x + atomicAdd(drawn, 1);
      const auto corner = [&](int step) { return Corner{job.key(step, seq), 0, job.layer}; };
      inputs.fetch({job.query, 0, job.layer}, job.steps(), corner, corner);
    }
  };

  const auto consume = [&](int consumer) {
    auto inputs = shared.inputs.consumer(consumer);
    for (int turn = 0;; turn ^= 1) {
      auto& mine = inputs.acquire_queries();
      const Job job = shared.jobs[turn];
      if (job.layer >= layers) return wait_for_stores();
      const bool may_overhang = seq % kBlock != 0 || job.count == 0;
      const auto weigh = [&](RunningSoftmax& softmax, Floats<64, kBlock>& scores, int step) {
        if (const int keys = may_overhang ? seq - job.key(step, seq) : kBlock; keys < kBlock)
          scores.for_each([&](float& score, int, int col) { score = col < keys ? score : -INFINITY; });
        return softmax.weigh(scores, scale);
      };
      const auto results = inputs.attend<Format::bf16, Blind::zero>(mine, job.steps(), weigh);
      shared.outbox.send(y, to_bf16(results), {job.query + 64 * consumer, 0, job.layer});
    }
  };

  split_roles<2>(produce, consume);
}
