// The time goes to cache misses, so both buckets of a later key are fetched while this one is handled.
//
// hone: tune AHEAD = 16, 8, 32
#include <atomic>

#include "filter.hpp"

struct Slots {
  static unsigned matches(const Fingerprint* bucket, Fingerprint value) {
    unsigned bits = 0;
#pragma omp simd reduction(| : bits)
    for (int slot = 0; slot < kSlots; ++slot) bits |= (bucket[slot] == value ? 1U : 0U) << slot;
    return bits;
  }

  static Fingerprint swap(Fingerprint* slot, Fingerprint expected, Fingerprint value) {
    std::atomic_ref(*slot).compare_exchange_strong(expected, value, std::memory_order_relaxed);
    return expected;
  }
};

static void for_each_key(Filter<Slots> filter, const Key* keys, int count, auto handle) {
#pragma omp parallel for
  for (int i = 0; i < count; ++i) {
    const Entry later = entry_of(keys[i + AHEAD < count ? i + AHEAD : i], filter.buckets);
    __builtin_prefetch(filter.bucket_of(later));
    __builtin_prefetch(filter.bucket_of(later.other(filter.buckets)));
    handle(i);
  }
}

extern "C" void cuckoo_filter(bool* found, int* lost, Fingerprint* table, const Key* added, const Key* removed,
                              const Key* asked, int buckets, int inserts, int deletes, int queries) {
  const Filter<Slots> filter{table, buckets};
  for_each_key(filter, added, inserts, [&](int i) {
    if (!filter.insert(added[i])) ++std::atomic_ref(*lost);
  });
  for_each_key(filter, removed, deletes, [&](int i) { filter.erase(removed[i]); });
  for_each_key(filter, asked, queries, [&](int i) { found[i] = filter.contains(asked[i]); });
}
