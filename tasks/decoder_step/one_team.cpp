// One team of threads goes through all layers, and meets only where a product needs the last one's results.
//
// hone: tune CHAINS = 4, 2, 8
#include <algorithm>
#include <cmath>
#include <hone/vector.hpp>
#include <vector>

using hone::bf16, hone::load;

static float dot(const bf16* a, const float* b, long length) {
  return hone::sum_over<CHAINS>(length, [&](long i, int count) { return load(a + i, count) * load(b + i, count); });
}

static std::vector<float> normalised(const std::vector<float>& x, const bf16* gains, float eps) {
  float squares = 0;
  for (const float value : x) squares += value * value;
  const float factor = 1 / std::sqrt(squares / static_cast<float>(x.size()) + eps);
  std::vector<float> result(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) result[i] = x[i] * factor * gains[i];
  return result;
}

// For the whole team.
static void add_product(std::vector<float>& y, const bf16* w, const std::vector<float>& x) {
#pragma omp for
  for (long row = 0; row < std::ssize(y); ++row) y[row] += dot(w + row * x.size(), x.data(), std::ssize(x));
}

// The query becomes its result.
static void attend(float* q, const bf16* k, const bf16* v, long seq, long dim, float scale) {
  std::vector<float> scores(seq);
  for (long key = 0; key < seq; ++key) scores[key] = dot(k + key * dim, q, dim) * scale;
  const float largest = std::ranges::max(scores);
  float total = 0;
  for (float& score : scores) total += score = std::exp(score - largest);
  std::fill_n(q, dim, 0);
  for (long key = 0; key < seq; ++key) {
    for (long d = 0; d < dim; ++d) q[d] += scores[key] / total * v[key * dim + d];
  }
}

extern "C" void decoder_step(bf16* y, bf16* k, bf16* v, const bf16* x, const bf16* norms, const bf16* w_qkv,
                             const bf16* w_out, const bf16* w_gated, const bf16* w_down, const float* cosines,
                             const float* sines, int layers, int hidden, int ffn, int kv_heads, int queries, int dim,
                             int seq, int capacity, float eps, float scale) {
  const long heads = long{queries} * kv_heads, half = dim / 2;
  std::vector<float> residual(x, x + hidden), q(heads * dim), gated(ffn);
#pragma omp parallel
  for (long layer = 0; layer < layers; ++layer) {
    const auto cache_of = [&](bf16* all, long head) { return all + (layer * kv_heads + head) * capacity * dim; };
    std::vector<float> normed = normalised(residual, norms + 2 * layer * hidden, eps);
#pragma omp for
    for (long pair = 0; pair < (heads + 2L * kv_heads) * half; ++pair) {
      const long head = pair / half, i = pair % half, kind = head / kv_heads - queries;
      const bf16* row = w_qkv + ((layer * (heads + 2L * kv_heads) + head) * dim + i) * hidden;
      const float a = dot(row, normed.data(), hidden), b = dot(row + half * hidden, normed.data(), hidden);
      const auto put = [&](auto* to, float cosine, float sine) {
        to[i] = a * cosine - b * sine;
        to[i + half] = b * cosine + a * sine;
      };
      if (kind < 0) put(&q[head * dim], cosines[i], sines[i]);
      if (kind == 0) put(cache_of(k, head % kv_heads) + (seq - 1L) * dim, cosines[i], sines[i]);
      if (kind == 1) put(cache_of(v, head % kv_heads) + (seq - 1L) * dim, 1, 0);
    }
#pragma omp for
    for (long head = 0; head < heads; ++head)
      attend(&q[head * dim], cache_of(k, head / queries), cache_of(v, head / queries), seq, dim, scale);
    add_product(residual, w_out + layer * hidden * heads * dim, q);

    normed = normalised(residual, norms + (2 * layer + 1) * hidden, eps);
#pragma omp for
    for (long i = 0; i < ffn; ++i) {
      const bf16* row = w_gated + (2 * layer * ffn + i) * hidden;
      const float gate = dot(row, normed.data(), hidden);
      gated[i] = gate / (1 + std::exp(-gate)) * dot(row + static_cast<long>(ffn) * hidden, normed.data(), hidden);
    }
    add_product(residual, w_down + layer * hidden * ffn, gated);
  }
  std::ranges::copy(residual, y);
}
