// The table gets random fingerprints. The hash can be undone, which gives keys for them.
#include <hone/reference.hpp>

#include "filter.hpp"

constexpr int kLeastFilled = 8;

static unsigned long random_bits(unsigned long seed, int stream, long i) { return mixed(mixed(seed + stream) + i); }

// One of the keys whose fingerprint lies in this one of all buckets' first slots. For one in four it is the second bucket.
static Key key_of(const unsigned short* table, long buckets, long slot, unsigned long chance) {
  Entry entry = {slot / kLeastFilled, table[slot / kLeastFilled * kSlots + slot % kLeastFilled]};
  if (chance >> 62 == 0) entry = entry.other(buckets);
  const unsigned long high = ((entry.bucket << 32) + buckets - 1) / buckets;
  unsigned long bits = high << 32 | (chance & 0xffff0000) | entry.fingerprint;
  bits = (bits ^ bits >> 31 ^ bits >> 62) * 0x319642b2d24d8ec3;
  bits = (bits ^ bits >> 27 ^ bits >> 54) * 0x96de1b173f119089;
  return bits ^ bits >> 30 ^ bits >> 60;
}

// hone: each bucket < buckets, slot < 16
void fill(long bucket, long slot, unsigned long seed, unsigned short* table) {
  const long i = bucket * kSlots + slot;
  const bool is_filled = slot < kLeastFilled || random_bits(seed, 0, i) % 8 < 3;
  table[i] = is_filled ? 1 + random_bits(seed, 1, i) % 65535 : 0;
}

// hone: each i < inserts
void choose_added(long i, unsigned long seed, unsigned long* added) { added[i] = random_bits(seed, 2, i); }

// hone: each i < deletes
void choose_removed(long i, unsigned long seed, unsigned long* removed, const unsigned long* added,
                    const unsigned short* table, int buckets, int inserts) {
  const long slot = hone::scattered(seed, i, kLeastFilled * buckets);
  const bool is_new = i < inserts && random_bits(seed, 3, i) % 2 == 0;
  removed[i] =
      is_new ? added[hone::scattered(seed, i, inserts)] : key_of(table, buckets, slot, random_bits(seed, 4, i));
}

// Half of the queries are keys of the first table.
//
// hone: each i < queries
void choose_asked(long i, unsigned long seed, unsigned long* asked, const unsigned long* added,
                  const unsigned long* removed, const unsigned short* table, int buckets, int inserts, int deletes) {
  const unsigned long kind = random_bits(seed, 5, i) % 8, chance = random_bits(seed, 6, i);
  asked[i] = chance;
  if (kind < 4) asked[i] = key_of(table, buckets, hone::random_below(seed, i, long{kLeastFilled} * buckets), chance);
  if (kind == 4 && inserts > 0) asked[i] = added[chance % inserts];
  if (kind == 5 && deletes > 0) asked[i] = removed[chance % deletes];
}
