// y is the residual stream from the start.
//
// hone: scratch real normed[hidden]
// hone: scratch real q[queries * kv_heads * dim]
// hone: scratch real weights[queries * kv_heads, seq]
// hone: scratch real attended[queries * kv_heads * dim]
// hone: scratch real gated[ffn]

static real dot(const real* a, const real* b, long length) {
  real sum = 0;
  for (long i = 0; i < length; ++i) sum += a[i] * b[i];
  return sum;
}

static void normalise(real* normed, const real* y, const real* gains, long hidden, real eps) {
  const real factor = 1 / sqrt(dot(y, y, hidden) / static_cast<real>(hidden) + eps);
  for (long i = 0; i < hidden; ++i) normed[i] = y[i] * factor * gains[i];
}

// hone: each i < hidden
void start(long i, real* y, const real* x) { y[i] = x[i]; }

// hone: for layer < layers

// hone: once
void first_norm(long layer, real* normed, const real* y, const real* norms, long hidden, float eps) {
  normalise(normed, y, norms + 2 * layer * hidden, hidden, eps);
}

// hone: each head < (queries + 2) * kv_heads, i < dim / 2
void project(long layer, long head, long i, real* q, real* k, real* v, const real* normed, const real* w_qkv,
             const real* cosines, const real* sines, long hidden, long kv_heads, long queries, long dim, long seq,
             long capacity) {
  const long half = dim / 2, row = (layer * (queries + 2) * kv_heads + head) * dim + i,
             kind = head / kv_heads - queries;
  const real a = dot(w_qkv + row * hidden, normed, hidden), b = dot(w_qkv + (row + half) * hidden, normed, hidden);
  real* to = kind < 0 ? q + head * dim
                      : (kind == 0 ? k : v) + ((layer * kv_heads + head % kv_heads) * capacity + seq - 1) * dim;
  to[i] = kind == 1 ? a : a * cosines[i] - b * sines[i];
  to[i + half] = kind == 1 ? b : b * cosines[i] + a * sines[i];
}

// hone: each head < queries * kv_heads, key < seq
void score(long layer, long head, long key, real* weights, const real* q, const real* k, long kv_heads, long queries,
           long dim, long seq, long capacity, float scale) {
  weights[head * seq + key] =
      scale * dot(q + head * dim, k + ((layer * kv_heads + head / queries) * capacity + key) * dim, dim);
}

// hone: each head < queries * kv_heads, d < dim
void attend(long layer, long head, long d, real* attended, const real* weights, const real* v, long kv_heads,
            long queries, long dim, long seq, long capacity) {
  const real *scores = weights + head * seq, *values = v + (layer * kv_heads + head / queries) * capacity * dim + d;
  real largest = scores[0], total = 0, sum = 0;
  for (long key = 1; key < seq; ++key) largest = fmax(largest, scores[key]);
  for (long key = 0; key < seq; ++key) {
    const real weight = exp(scores[key] - largest);
    total += weight;
    sum += weight * values[key * dim];
  }
  attended[head * dim + d] = sum / total;
}

// hone: each i < hidden
void add_attention(long layer, long i, real* y, const real* attended, const real* w_out, long hidden, long kv_heads,
                   long queries, long dim) {
  const long width = queries * kv_heads * dim;
  y[i] += dot(w_out + (layer * hidden + i) * width, attended, width);
}

// hone: once
void second_norm(long layer, real* normed, const real* y, const real* norms, long hidden, float eps) {
  normalise(normed, y, norms + (2 * layer + 1) * hidden, hidden, eps);
}

// hone: each i < ffn
void activate(long layer, long i, real* gated, const real* normed, const real* w_gated, long hidden, long ffn) {
  const real* row = w_gated + (2 * layer * ffn + i) * hidden;
  const real gate = dot(row, normed, hidden);
  gated[i] = gate / (1 + exp(-gate)) * dot(row + ffn * hidden, normed, hidden);
}

// hone: each i < hidden
void add_mlp(long layer, long i, real* y, const real* gated, const real* w_down, long hidden, long ffn) {
  y[i] += dot(w_down + (layer * hidden + i) * ffn, gated, ffn);
}

// hone: end
