// On average a list has half of all blocks, or 16 if that is fewer. Two neighbours' counts add up to twice that, so all
// sets of inputs take as long. The blocks come in no order.
#include <hone/reference.hpp>

// hone: each list < heads * cdiv(seq, 128)
void choose_blocks(long list, unsigned long seed, int* counts, int* lists, int seq) {
  const int blocks = (seq + 127) / 128, most = blocks < 32 ? blocks : 32;
  const int drawn = hone::random_below(seed, list / 2, most + 1);
  counts[list] = blocks == 1 ? 1 : list % 2 == 0 ? drawn : most - drawn;
  for (long i = 0; i < blocks; ++i) lists[list * blocks + i] = hone::scattered(seed + list + 1, i, blocks);
}
