// A work item is one query. It takes 8 keys at a time against a running maximum.

struct Query {
  real own[128], sums[128] = {}, total = 0, largest = -HUGE_VAL;

  void take(const real* k, const real* v, int count, int dim, real scale) {
    long starts[8];
    for (int i = 0; i < 8; ++i) starts[i] = long{i < count ? i : count - 1} * dim;
    real weights[8] = {}, larger = largest;
    for (int d = 0; d < dim; ++d) {
      for (int i = 0; i < 8; ++i) weights[i] += own[d] * k[starts[i] + d];
    }
    for (const real dot : weights) larger = fmax(larger, dot);
    const real shrink = exp((largest - larger) * scale);
    largest = larger;
    total *= shrink;
    for (int i = 0; i < 8; ++i) total += weights[i] = i < count ? exp((weights[i] - largest) * scale) : 0;
    for (int d = 0; d < dim; ++d) {
      real sum = sums[d] * shrink;
      for (int i = 0; i < 8; ++i) sum += weights[i] * v[starts[i] + d];
      sums[d] = sum;
    }
  }
};

// hone: each layer < batch * heads, row < seq
void reference(long layer, long row, real* y, const real* q, const real* k, const real* v, const int* counts,
               const int* lists, int heads, int seq, int dim, float scale) {
  const long blocks = (seq + 127) / 128, list = layer % heads * blocks + row / 128, first = layer * seq;
  Query query;
  for (int d = 0; d < dim; ++d) query.own[d] = q[(first + row) * dim + d];
  for (long i = 0; i < counts[list]; ++i) {
    const int begin = 128 * lists[list * blocks + i];
    for (int key = begin; key < begin + 128 && key < seq; key += 8)
      query.take(k + (first + key) * dim, v + (first + key) * dim, seq - key, dim, scale);
  }
  for (int d = 0; d < dim; ++d) y[(first + row) * dim + d] = counts[list] > 0 ? query.sums[d] / query.total : 0;
}
