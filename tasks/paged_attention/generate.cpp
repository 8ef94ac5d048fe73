// Ragged sequences in scattered pages. Each has a last page of its own, whose unused slots hold NaN. Their full pages
// come from the rest, and are shared if there are too few.
#include <hone/reference.hpp>

// Two neighbours' lengths add up to the longest, so that all sets of inputs take about as long.
//
// hone: each sequence < batch
void choose_length(long sequence, unsigned long seed, int* lengths, int span, int page) {
  const int longest = span * page, drawn = hone::random_below(seed, sequence / 2, longest + 1);
  lengths[sequence] = sequence % 2 == 0 ? drawn : longest - drawn;
}

// hone: each sequence < batch
void fill_table(long sequence, unsigned long seed, int* table, const int* lengths, int batch, int span, int pages,
                int page) {
  long taken = 0;
  for (long earlier = 0; earlier < sequence; ++earlier) taken += lengths[earlier] / page;
  for (long i = 0; i < span; ++i) {
    const long wanted = (i + 1) * page <= lengths[sequence] ? batch + (taken + i) % (pages - batch) : sequence;
    const int garbage = i % 2 == 0 ? -1 : 1 << 30;
    table[sequence * span + i] = i * page < lengths[sequence] ? hone::scattered(~seed, wanted, pages) : garbage;
  }
}

// hone: each sequence < batch, head < kv_heads, slot < page, d < dim
void spoil_last_page(long sequence, long head, long slot, long d, unsigned long seed, real* k, real* v,
                     const int* lengths, long kv_heads, int pages, int page, int dim) {
  const long at = ((hone::scattered(~seed, sequence, pages) * kv_heads + head) * page + slot) * dim + d;
  if (slot >= lengths[sequence] % page) k[at] = v[at] = NAN;
}
