// Two packed GEMMs for each expert. The first gathers its tokens as it packs them, and the second applies the activation
// as it packs, and adds its results to their tokens.
//
// hone: tune HEIGHT = 96, 192
// hone: tune WIDTH = 128, 256
#include <algorithm>
#include <cmath>
#include <hone/narrow.hpp>
#include <hone/product.hpp>
#include <vector>

using hone::bf16;

// Multiplies `rows` lines that `fill` makes with the transpose of w[n, k].
template <class Fill, class Finish>
static void multiply(long rows, const bf16* w, long n, long k, Fill fill, Finish finish) {
  const auto from_w = [&](long, long col, long begin, long end, float* line) {
    std::copy(w + col * k + begin, w + col * k + end, line);
  };
  hone::multiply_in_blocks<float, HEIGHT, WIDTH, 256>(1, rows, n, k, hone::ByRows{fill}, hone::ByColumns{from_w},
                                                      finish);
}

struct Member {
  long token;
  float share;
};

static void apply_expert(float* sums, const bf16* x, const std::vector<Member>& members, const bf16* w_gated,
                         const bf16* w_down, long hidden, long ffn) {
  std::vector<float> gated(members.size() * 2 * ffn);
  const auto gather = [&](long, long i, long begin, long end, float* line) {
    std::copy_n(x + members[i].token * hidden + begin, end - begin, line);
  };
  const auto keep = [&](long, long i, long begin, long end, const float* line) {
    std::copy_n(line, end - begin, &gated[i * 2 * ffn + begin]);
  };
  multiply(std::ssize(members), w_gated, 2 * ffn, hidden, gather, keep);

  const auto activate = [&](long, long i, long begin, long end, float* line) {
    const float* gates = &gated[i * 2 * ffn];
    for (long p = begin; p < end; ++p) *line++ = gates[p] / (1 + hone::math::exp(-gates[p])) * gates[ffn + p];
  };
  const auto scatter = [&](long, long i, long begin, long end, const float* line) {
    for (long col = begin; col < end; ++col) sums[members[i].token * hidden + col] += members[i].share * *line++;
  };
  multiply(std::ssize(members), w_down, hidden, ffn, activate, scatter);
}

extern "C" void moe(bf16* y, const bf16* x, const int* choices, const float* shares, const bf16* w_gated,
                    const bf16* w_down, int tokens, int top, int experts, int hidden, int ffn) {
  // A token that chooses an expert twice is one member, so that no two cores add to one sum.
  std::vector<std::vector<Member>> members(experts);
  for (long slot = 0; slot < long{tokens} * top; ++slot) {
    std::vector<Member>& own = members[choices[slot]];
    if (own.empty() || own.back().token != slot / top) own.push_back({slot / top, 0});
    own.back().share += shares[slot];
  }
  std::vector<float> sums(static_cast<long>(tokens) * hidden);
  for (long expert = 0; expert < experts; ++expert) {
    if (members[expert].empty()) continue;
    apply_expert(sums.data(), x, members[expert], w_gated + expert * 2 * ffn * hidden, w_down + expert * hidden * ffn,
                 hidden, ffn);
  }
  std::ranges::copy(sums, y);
}
