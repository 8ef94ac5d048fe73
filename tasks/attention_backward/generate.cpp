// The forward pass, in two sweeps over the keys.
#include "rows.hpp"

// hone: each layer < batch * kv_heads * queries, part < cdiv(seq, 4)
void forward(long layer, long part, real* y, real* lse, const real* q, const real* k, const real* v, int queries,
             long seq, int dim, int causal, float scale) {
  const hone::Indices own = {kOwn * part, seq};
  const long first_key = layer / queries * seq * dim, end = causal != 0 ? own[kOwn - 1] + 1 : seq;
  Rows mine{dim}, results{dim};
  mine.read(q + layer * seq * dim, own);
  const auto scores_at = [&](long key) {
    Pairs scores = mine.dots_with(k + first_key, {key, end});
    for_each_pair([&](int i, int j) {
      const bool is_seen = key + j <= (causal != 0 ? own[i] : seq - 1);
      scores.of[i][j] = is_seen ? scores.of[i][j] * scale : -HUGE_VAL;
    });
    return scores;
  };

  real largest[kOwn], totals[kOwn] = {};
  for (real& one : largest) one = -HUGE_VAL;
  for (long key = 0; key < end; key += kOthers) {
    const Pairs scores = scores_at(key);
    for_each_pair([&](int i, int j) { largest[i] = fmax(largest[i], scores.of[i][j]); });
  }
  for (long key = 0; key < end; key += kOthers) {
    Pairs weights = scores_at(key);
    for_each_pair([&](int i, int j) { totals[i] += weights.of[i][j] = exp(weights.of[i][j] - largest[i]); });
    results.add(weights, v + first_key, {key, end});
  }
  for (int i = 0; i < kOwn && own.has(i); ++i) {
    lse[layer * seq + own[i]] = largest[i] + log(totals[i]);
    for (int d = 0; d < dim; ++d) y[(layer * seq + own[i]) * dim + d] = results.of[d][i] / totals[i];
  }
}
