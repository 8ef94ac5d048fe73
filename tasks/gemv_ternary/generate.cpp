#include <hone/reference.hpp>

// hone: each word < rows * (cols / 16)
void choose_weights(long word, unsigned long seed, unsigned* weights) {
  constexpr long kThreeToThe16 = 43046721;
  unsigned bits = 0;
  for (int digits = hone::random_below(seed, word, kThreeToThe16), i = 0; i < 16; ++i, digits /= 3)
    bits |= static_cast<unsigned>(digits % 3) << 2 * i;
  weights[word] = bits;
}
