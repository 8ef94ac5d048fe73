// A bucket is one sector of 32 bytes, so the time goes to random reads. A thread fetches it as two packs, and reads
// a key's second bucket only if the first has failed.
//
// hone: tune BLOCK = 256, 128, 512
// hone: tune LOAD = normal, l2_only, streaming
// hone: launch insert<Packs><<<max(cdiv(inserts, BLOCK), 1), BLOCK>>>({table, buckets}, lost, added, inserts)
// hone: launch erase<Packs><<<max(cdiv(deletes, BLOCK), 1), BLOCK>>>({table, buckets}, removed, deletes)
// hone: launch query<Packs><<<cdiv(queries, BLOCK), BLOCK>>>({table, buckets}, found, asked, queries)
#include <hone/pack.cuh>

#include "launches.cuh"

struct Packs {
  __device__ static unsigned matches(const Fingerprint* bucket, Fingerprint value) {
    const auto low = hone::load<hone::Cache::LOAD>(bucket), high = hone::load<hone::Cache::LOAD>(bucket + 8);
    unsigned bits = 0;
#pragma unroll
    for (int slot = 0; slot < 8; ++slot) bits |= (low[slot] == value) << slot | (high[slot] == value) << (slot + 8);
    return bits;
  }

  __device__ static Fingerprint swap(Fingerprint* slot, Fingerprint expected, Fingerprint value) {
    return atomicCAS(slot, expected, value);
  }
};
