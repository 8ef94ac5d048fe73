// A thread reads its bucket slot by slot.
//
// hone: launch insert<OneByOne><<<max(cdiv(inserts, 256), 1), 256>>>({table, buckets}, lost, added, inserts)
// hone: launch erase<OneByOne><<<max(cdiv(deletes, 256), 1), 256>>>({table, buckets}, removed, deletes)
// hone: launch query<OneByOne><<<cdiv(queries, 256), 256>>>({table, buckets}, found, asked, queries)
#include "launches.cuh"

struct OneByOne {
  __device__ static unsigned matches(const Fingerprint* bucket, Fingerprint value) {
    unsigned bits = 0;
    for (int slot = 0; slot < kSlots; ++slot) bits |= (bucket[slot] == value) << slot;
    return bits;
  }

  __device__ static Fingerprint swap(Fingerprint* slot, Fingerprint expected, Fingerprint value) {
    return atomicCAS(slot, expected, value);
  }
};
