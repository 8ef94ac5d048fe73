// A slot is one choice of one token. The slots are sorted by their experts, so that a work item's 16 share its weights.
//
// hone: scratch i32 slots[tokens * top]
// hone: scratch i32 bounds[experts, 2]
// hone: scratch real gated[tokens * top, 2, ffn]
// hone: scratch real results[tokens * top, hidden]
#include <hone/reference.hpp>

// hone: each expert < experts
void sort(long expert, int* slots, int* bounds, const int* choices, int tokens, int top) {
  int place = 0;
  for (int slot = 0; slot < tokens * top; ++slot) place += choices[slot] < expert ? 1 : 0;
  bounds[2 * expert] = place;
  for (int slot = 0; slot < tokens * top; ++slot) {
    if (choices[slot] == expert) slots[place++] = slot;
  }
  bounds[2 * expert + 1] = place;
}

// hone: each expert < experts, part < 16, j < cdiv(2 * ffn, 4)
void project_up(long expert, long part, long j, real* gated, const int* slots, const int* bounds, const real* x,
                const real* w_gated, int top, long hidden, long ffn) {
  for (long first = bounds[2 * expert] + 16 * part; first < bounds[2 * expert + 1]; first += 256) {
    hone::dot_products(
        {first, bounds[2 * expert + 1]}, {4 * j, 2 * ffn}, hidden,
        [&](long place, long p) { return x[slots[place] / top * hidden + p]; },
        [&](long col, long p) { return w_gated[(expert * 2 * ffn + col) * hidden + p]; },
        [&](long place, long col, real sum) { gated[place * 2 * ffn + col] = sum; });
  }
}

// hone: each place < tokens * top, col < ffn
void activate(long place, long col, real* gated, long ffn) {
  real* gate = gated + place * 2 * ffn + col;
  gate[0] = gate[0] / (1 + exp(-gate[0])) * gate[ffn];
}

// hone: each expert < experts, part < 16, j < cdiv(hidden, 4)
void project_down(long expert, long part, long j, real* results, const int* slots, const int* bounds, const real* gated,
                  const real* w_down, long hidden, long ffn) {
  for (long first = bounds[2 * expert] + 16 * part; first < bounds[2 * expert + 1]; first += 256) {
    hone::dot_products(
        {first, bounds[2 * expert + 1]}, {4 * j, hidden}, ffn,
        [&](long place, long p) { return gated[place * 2 * ffn + p]; },
        [&](long col, long p) { return w_down[(expert * hidden + col) * ffn + p]; },
        [&](long place, long col, real sum) { results[slots[place] * hidden + col] = sum; });
  }
}

// hone: each token < tokens, col < hidden
void combine(long token, long col, real* y, const real* results, const real* shares, int top, long hidden) {
  real sum = 0;
  for (long slot = token * top; slot < (token + 1) * top; ++slot) sum += shares[slot] * results[slot * hidden + col];
  y[token * hidden + col] = sum;
}
