// The table must hold exactly the entries that it had, with those added and without those removed, and each answer
// must be the table's. So there is no false negative, and a key that is absent meets its fingerprint in the 32 slots
// of its buckets with a probability of about 1 in 2,000 at most.
#include "filter.hpp"

// The same in both of its buckets. Sums of these are equal only for equal collections, but for a chance of 2^-64.
static unsigned long hash_of(Entry entry, long buckets) {
  const long other = entry.other(buckets).bucket;
  return entry.fingerprint == 0 ? 0 : mixed((other < entry.bucket ? other : entry.bucket) << 16 | entry.fingerprint);
}

// hone: once
const char* check_table(const unsigned short* table, const unsigned short* initial_table, const int* lost,
                        const unsigned long* added, const unsigned long* removed, long buckets, int inserts,
                        int deletes) {
  if (lost[0] != 0) return "it lost keys, though the table has room";
  unsigned long balance = 0;
  for (long i = 0; i < kSlots * buckets; ++i) {
    if (table[i] != initial_table[i])
      balance += hash_of({i / kSlots, table[i]}, buckets) - hash_of({i / kSlots, initial_table[i]}, buckets);
  }
  for (int i = 0; i < inserts; ++i) balance -= hash_of(entry_of(added[i], buckets), buckets);
  for (int i = 0; i < deletes; ++i) balance += hash_of(entry_of(removed[i], buckets), buckets);
  return balance == 0 ? nullptr : "the table has lost or gained a fingerprint, or has one in a wrong bucket";
}

// hone: each i < queries
const char* check_answer(long i, const bool* found, const unsigned short* table, const unsigned long* asked,
                         long buckets) {
  const Entry first = entry_of(asked[i], buckets), second = first.other(buckets);
  bool is_held = false;
  for (int slot = 0; slot < kSlots; ++slot) {
    is_held = is_held || table[kSlots * first.bucket + slot] == first.fingerprint ||
              table[kSlots * second.bucket + slot] == first.fingerprint;
  }
  if (found[i] == is_held) return nullptr;
  return is_held ? "a false negative" : "a false positive that no fingerprint in the table explains";
}
