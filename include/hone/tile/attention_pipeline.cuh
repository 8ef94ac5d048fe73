// The inner loop of attention on Hopper, for 128 queries and any sequence of tiles of keys. It is that of tasks/attention,
// which explains the schedule.
#ifndef HONE_TILE_ATTENTION_PIPELINE_CUH
#define HONE_TILE_ATTENTION_PIPELINE_CUH

#include <hone/tile/pipeline.cuh>
#include <hone/tile/softmax.cuh>
#include <hone/tile/tma.cuh>
#include <hone/tile/wgmma.cuh>

namespace hone::tile {

/// Lives in shared memory, and serves two consumers. Queries and keys have kDepth columns, and values kWidth.
template <int kDepth, int kWidth, int kKeys>
class AttentionPipeline {
  struct Queries {
    Shared<64, kDepth> of[2];
  };
  using QueryRing = Pipeline<Queries, 1>;
  using KeyRing = Pipeline<Shared<kKeys, kDepth>, 2>;
  using ValueRing = Pipeline<Shared<kKeys, kWidth>, 2>;

 public:
  /// For one thread, with a barrier to follow.
  __device__ __forceinline__ void init() {
    queries_.init(2);
    keys_.init(2);
    values_.init(2);
  }

  struct Producer {
    const Map<64, 3>& q;
    const Map<kKeys, 3>&k, &v;
    typename QueryRing::Producer queries;
    typename KeyRing::Producer keys;
    typename ValueRing::Producer values;

    /// For one `attend`, of one step or more. The two functions give the `Corner` of each step.
    template <class KeysAt, class ValuesAt>
    __device__ __forceinline__ void fetch(Corner queries_at, int steps, KeysAt keys_at, ValuesAt values_at) {
      const auto fetch_into = [](auto& ring, const Map<kKeys, 3>& from, Corner at) {
        const auto [stage, landed] = ring.acquire();
        start_load(stage, from, at, landed);
      };
      fetch_into(keys, k, keys_at(0));
      const auto [stage, landed] = queries.acquire();
      for (int i = 0; i < 2; ++i, queries_at.row += 64) start_load(stage.of[i], q, queries_at, landed);
      for (int step = 0; step < steps; ++step) {
        if (step + 1 < steps) fetch_into(keys, k, keys_at(step + 1));
        fetch_into(values, v, values_at(step));
      }
    }

    /// Ends the consumers' wait for queries, with none.
    __device__ __forceinline__ void finish() { queries.acquire(0); }
  };

  struct Consumer {
    int index;
    Turns<2> turns;
    typename QueryRing::Consumer queries;
    typename KeyRing::Consumer keys;
    typename ValueRing::Consumer values;

    /// What the producer wrote to shared memory before its `fetch` or `finish` can be read after this.
    __device__ __forceinline__ Shared<64, kDepth>& acquire_queries() { return queries.acquire().of[index]; }

    /// `weigh(softmax, dot products, step)` makes scores of them, and returns what `softmax.weigh` gives.
    template <Format kFormat, Blind kBlind, class Weigh>
    __device__ __forceinline__ Floats<64, kWidth> attend(Shared<64, kDepth>& mine, int steps, Weigh weigh) {
      constexpr MmaType kType = Panel<kFormat>::kType;
      static_assert(kType != MmaType::tf32 && !Panel<kFormat>::kIsSplit, "attention is in bf16 or f16");
      RunningSoftmax softmax;
      Floats<64, kKeys> scores;
      Floats<64, kWidth> sums = {};

      start_product<kType>(scores, mine, transposed(keys.acquire()));
      wait_for_products(scores);
      keys.release();
      weigh(softmax, scores, 0);
      Bf16s<64, kKeys> weights = rounded<kFormat>(scores);
      const Shared<kKeys, kWidth>* weighed = &values.acquire();

      for (int step = 1; step < steps; ++step) {
        const auto& next_keys = keys.acquire();
        turns.wait();
        start_product<kType>(scores, mine, transposed(next_keys));
        start_product<kType>(sums, weights, *weighed, true);
        turns.pass();

        wait_for_products<1>(scores);
        keys.release();
        const PerRow shrink = weigh(softmax, scores, step);
        weighed = &values.acquire();

        wait_for_products(sums);
        values.release();
        update_rows(sums, shrink, Times{});
        weights = rounded<kFormat>(scores);
      }
      queries.release();

      start_product<kType>(sums, weights, *weighed, true);
      const PerRow inverse_totals = softmax.template inverse_totals<kBlind>();
      wait_for_products(sums);
      values.release();
      update_rows(sums, inverse_totals, Times{});
      return sums;
    }
  };

  __device__ __forceinline__ Producer producer(const Map<64, 3>& q, const Map<kKeys, 3>& k, const Map<kKeys, 3>& v) {
    return {q, k, v, queries_.producer(), keys_.producer(), values_.producer()};
  }

  __device__ __forceinline__ Consumer consumer(int index) {
    return {index, Turns<2>(index), queries_.consumer(), keys_.consumer(), values_.consumer()};
  }

 private:
  QueryRing queries_;
  KeyRing keys_;
  ValueRing values_;
};

}  // namespace hone::tile

#endif
