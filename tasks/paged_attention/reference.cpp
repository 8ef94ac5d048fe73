// A cache is the keys and values of one of a sequence's kv_heads.
//
// hone: scratch real weights[batch * kv_heads * queries, span * page]

struct Cache {
  const int* table;
  long head, kv_heads, page, dim;

  long start_of(long key) const { return ((table[key / page] * kv_heads + head) * page + key % page) * dim; }
};

// hone: each cache < batch * kv_heads, key < span * page, query < queries
void score(long cache, long key, long query, real* weights, const real* q, const real* k, const int* table,
           const int* lengths, long kv_heads, long queries, long span, long page, long dim, float scale,
           float k_scale) {
  const long sequence = cache / kv_heads, row = cache * queries + query;
  if (key >= lengths[sequence]) return;
  const real* own = k + Cache{table + sequence * span, cache % kv_heads, kv_heads, page, dim}.start_of(key);
  real dot = 0;
  for (long d = 0; d < dim; ++d) dot += q[row * dim + d] * own[d];
  weights[row * span * page + key] = dot * k_scale * scale;
}

// hone: each row < batch * kv_heads * queries
void exponentiate(long row, real* weights, const int* lengths, long kv_heads, long queries, long span, long page) {
  real* mine = weights + row * span * page;
  const long length = lengths[row / queries / kv_heads];
  real largest = -HUGE_VAL;
  for (long key = 0; key < length; ++key) largest = fmax(largest, mine[key]);
  for (long key = 0; key < length; ++key) mine[key] = exp(mine[key] - largest);
}

// hone: each row < batch * kv_heads * queries, strip < dim / 4
void average(long row, long strip, real* y, const real* weights, const real* v, const int* table, const int* lengths,
             long kv_heads, long queries, long span, long page, long dim, float v_scale) {
  const long sequence = row / queries / kv_heads, length = lengths[sequence];
  const Cache cache{table + sequence * span, row / queries % kv_heads, kv_heads, page, dim};
  real sums[4] = {}, total = 0;
  for (long first = 0; first < length; first += page) {
    const real* values = v + cache.start_of(first) + 4 * strip;
    for (long key = first; key < first + page && key < length; ++key, values += dim) {
      const real weight = weights[row * span * page + key];
      total += weight;
      for (int d = 0; d < 4; ++d) sums[d] += weight * values[d];
    }
  }
  for (int d = 0; d < 4; ++d) y[row * dim + 4 * strip + d] = length > 0 ? sums[d] / total * v_scale : 0;
}
