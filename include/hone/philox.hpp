// Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw (2011), for CUDA and CPU kernels. It has
// no state: any thread can work out any draw, so results do not depend on how the work is shared out.
#ifndef HONE_PHILOX_HPP
#define HONE_PHILOX_HPP

#include <hone/portable.hpp>

namespace hone {

/// The 128 random bits that belong to one counter.
struct Draw {
  unsigned word[4];
};

struct Philox {
  unsigned key0, key1;

  HONE_PORTABLE Draw operator()(unsigned a, unsigned b, unsigned c, unsigned d) const {
#if defined(__CUDACC__) || defined(__clang__)
#pragma unroll
#else
#pragma GCC unroll 10
#endif
    for (unsigned round = 0; round < 10; ++round) {
      const unsigned long long first = 0xD2511F53ULL * a, second = 0xCD9E8D57ULL * c;
      a = static_cast<unsigned>(second >> 32) ^ b ^ (key0 + round * 0x9E3779B9);
      b = static_cast<unsigned>(second);
      c = static_cast<unsigned>(first >> 32) ^ d ^ (key1 + round * 0xBB67AE85);
      d = static_cast<unsigned>(first);
    }
    return {{a, b, c, d}};
  }
};

/// A number between 0 and 1 that is neither, so its logarithm is finite and negative.
HONE_PORTABLE float uniform(unsigned bits) { return static_cast<float>(bits >> 9) * 0x1p-23F + 0x1p-24F; }

}  // namespace hone

#endif
