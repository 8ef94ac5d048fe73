// With the weights p = exp(scale q k' - lse), the scores' gradient is ds = p * (dy v' - delta), where delta is each
// query's dot product of dy and y. Then dq = scale ds k, dk = scale ds' q, and dv = p' dy.
//
// hone: scratch real delta[batch * kv_heads * queries * seq]
#include "rows.hpp"

// hone: each row < batch * kv_heads * queries * seq
void find_delta(long row, real* delta, const real* dy, const real* y, int dim) {
  delta[row] = 0;
  for (int d = 0; d < dim; ++d) delta[row] += dy[row * dim + d] * y[row * dim + d];
}

// hone: each layer < batch * kv_heads * queries, part < cdiv(seq, 4)
void of_queries(long layer, long part, real* dq, const real* delta, const real* dy, const real* q, const real* k,
                const real* v, const real* lse, int queries, long seq, int dim, int causal, float scale) {
  const hone::Indices own = {kOwn * part, seq};
  const long first = layer * seq, first_key = layer / queries * seq * dim, end = causal != 0 ? own[kOwn - 1] + 1 : seq;
  Rows own_q{dim}, own_dy{dim}, own_dq{dim};
  own_q.read(q + first * dim, own);
  own_dy.read(dy + first * dim, own);
  for (hone::Indices keys = {0, end}; keys.has(0); keys.first += kOthers) {
    const Pairs dots = own_q.dots_with(k + first_key, keys);
    Pairs ds = own_dy.dots_with(v + first_key, keys);
    for_each_pair([&](int i, int j) {
      const bool is_seen = keys.has(j) && (causal == 0 || keys[j] <= own[i]);
      const long row = first + own[i];
      ds.of[i][j] = is_seen ? exp(scale * dots.of[i][j] - lse[row]) * (ds.of[i][j] - delta[row]) : 0;
    });
    own_dq.add(ds, k + first_key, keys);
  }
  own_dq.write(dq + first * dim, own, scale);
}

// hone: each cache < batch * kv_heads, part < cdiv(seq, 4)
void of_keys(long cache, long part, real* dk, real* dv, const real* delta, const real* dy, const real* q, const real* k,
             const real* v, const real* lse, int queries, long seq, int dim, int causal, float scale) {
  const hone::Indices own = {kOwn * part, seq};
  Rows own_k{dim}, own_v{dim}, own_dk{dim}, own_dv{dim};
  own_k.read(k + cache * seq * dim, own);
  own_v.read(v + cache * seq * dim, own);
  for (long first = cache * queries * seq; first < (cache + 1) * queries * seq; first += seq) {
    // Neighbouring work items start together, and so read the same rows.
    for (hone::Indices rows = {causal != 0 ? own.first / 128 * 128 : 0, seq}; rows.has(0); rows.first += kOthers) {
      Pairs p = own_k.dots_with(q + first * dim, rows), ds = own_v.dots_with(dy + first * dim, rows);
      for_each_pair([&](int i, int j) {
        const bool is_seen = rows.has(j) && (causal == 0 || own[i] <= rows[j]);
        p.of[i][j] = is_seen ? exp(scale * p.of[i][j] - lse[first + rows[j]]) : 0;
        ds.of[i][j] = is_seen ? p.of[i][j] * (ds.of[i][j] - delta[first + rows[j]]) : 0;
      });
      own_dv.add(p, dy + first * dim, rows);
      own_dk.add(ds, q + first * dim, rows);
    }
  }
  own_dk.write(dk + cache * seq * dim, own, scale);
  own_dv.write(dv + cache * seq * dim, own, 1);
}
