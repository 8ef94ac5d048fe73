#include <hone/reference.hpp>

// hone: each word < m * (k / 16)
void choose_positions(long word, unsigned long seed, unsigned short* positions) {
  constexpr unsigned kPairs = 0x489cde;  // The six ways to keep two of four.
  unsigned bits = 0;
  for (int group = 0; group < 4; ++group)
    bits |= (kPairs >> 4 * hone::random_below(seed, 4 * word + group, 6) & 15) << 4 * group;
  positions[word] = bits;
}
