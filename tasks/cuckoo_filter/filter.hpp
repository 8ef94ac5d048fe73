// The filter's hashes, and its three operations on any table that can search a bucket and swap a slot.
#include <hone/portable.hpp>

using Key = unsigned long;
using Fingerprint = unsigned short;

constexpr int kSlots = 16;

// The last step of SplitMix64.
HONE_PORTABLE unsigned long mixed(unsigned long bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// A fingerprint with one of its two buckets.
struct Entry {
  long bucket;
  Fingerprint fingerprint;

  // The two add up to a hash of the fingerprint, so each gives the other without the key.
  HONE_PORTABLE Entry other(long buckets) const {
    const unsigned hash = fingerprint * 0x5bd1e995U;
    const long difference = (hash * buckets >> 32) - bucket;
    return {difference < 0 ? difference + buckets : difference, fingerprint};
  }
};

HONE_PORTABLE Entry entry_of(Key key, long buckets) {
  const unsigned long hash = mixed(key);
  const auto low = static_cast<Fingerprint>(hash);
  return {static_cast<long>(hash >> 32) * buckets >> 32, low == 0 ? Fingerprint{1} : low};
}

// `Slots::matches(bucket, value)` has a bit for each slot with that value. `Slots::swap(slot, expected, value)` is an
// atomic compare-and-swap, and returns what was there. Calls of one operation may run side by side.
template <class Slots>
struct Filter {
  Fingerprint* table;
  int buckets;

  HONE_PORTABLE bool contains(Key key) const {
    const Entry first = entry_of(key, buckets);
    return Slots::matches(bucket_of(first), first.fingerprint) != 0 ||
           Slots::matches(bucket_of(first.other(buckets)), first.fingerprint) != 0;
  }

  HONE_PORTABLE void erase(Key key) const {
    const Entry first = entry_of(key, buckets);
    if (!replace(first, first.fingerprint, 0)) replace(first.other(buckets), first.fingerprint, 0);
  }

  // Where both buckets are full, it evicts a random fingerprint, which goes on to its other bucket.
  HONE_PORTABLE bool insert(Key key) const {
    constexpr int kMostEvictions = 1000;
    Entry entry = entry_of(key, buckets);
    if (replace(entry, 0, entry.fingerprint)) return true;
    for (int evictions = 0; evictions < kMostEvictions; ++evictions) {
      entry = entry.other(buckets);
      if (replace(entry, 0, entry.fingerprint)) return true;
      Fingerprint *slot = bucket_of(entry) + mixed(key + evictions + 1) % kSlots, evicted = 0;
      for (Fingerprint seen; (seen = Slots::swap(slot, evicted, entry.fingerprint)) != evicted;) evicted = seen;
      entry.fingerprint = evicted;
    }
    return false;
  }

  HONE_PORTABLE Fingerprint* bucket_of(Entry entry) const { return table + kSlots * entry.bucket; }

  // No slot gains the expected value while this operation runs, so one look finds all that may have it.
  HONE_PORTABLE bool replace(Entry entry, Fingerprint expected, Fingerprint value) const {
    Fingerprint* slot = bucket_of(entry);
    for (unsigned matches = Slots::matches(slot, expected); matches != 0; matches /= 2, ++slot) {
      if (matches % 2 == 1 && Slots::swap(slot, expected, value) == expected) return true;
    }
    return false;
  }
};
