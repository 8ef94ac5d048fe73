// A core takes a cache, and ROWS of its queries at a time. Their weights and the gradients of their scores stay in its
// own cache between the five GEMMs that reference.cpp states.
//
// hone: tune ROWS = 96, 48, 192
#include <algorithm>
#include <hone/narrow.hpp>
#include <hone/product.hpp>
#include <vector>

using hone::bf16, hone::ByColumns, hone::ByRows;

template <class Element>
static auto rows_of(const Element* matrix, long stride) {
  return [=](long, long row, long begin, long end, float* line) {
    std::copy_n(matrix + row * stride + begin, end - begin, line);
  };
}

// Calls `finish(row, col, sum)`.
template <class A, class B, class Finish>
static void multiply(long m, long n, long k, A a, B b, Finish finish) {
  hone::multiply_in_blocks<float, 96, 128, 128>(1, m, n, k, a, b,
                                                [&](long, long row, long begin, long end, const float* sums) {
                                                  for (long col = begin; col < end; ++col)
                                                    finish(row, col, sums[col - begin]);
                                                });
}

struct Cache {
  const bf16 *k, *v;
  long seq, dim;
  bool is_causal;
  float scale;
  std::vector<float> dk = std::vector<float>(seq * dim), dv = dk;
  std::vector<float> p = std::vector<float>(ROWS * seq), ds = p;

  // For the queries of one head from `first` on.
  void take(long first, bf16* dq, const bf16* dy, const bf16* q, const bf16* y, const float* lse) {
    const long rows = std::min<long>(ROWS, seq - first), keys = is_causal ? first + rows : seq;
    float delta[ROWS] = {};
    for (long i = 0; i < rows * dim; ++i) delta[i / dim] += dy[i] * y[i];
    multiply(rows, keys, dim, ByRows{rows_of(q, dim)}, ByColumns{rows_of(k, dim)}, [&](long row, long key, float dot) {
      p[row * seq + key] = is_causal && key > first + row ? 0 : hone::math::exp(scale * dot - lse[row]);
    });
    multiply(rows, keys, dim, ByRows{rows_of(dy, dim)}, ByColumns{rows_of(v, dim)}, [&](long row, long key, float dot) {
      ds[row * seq + key] = scale * p[row * seq + key] * (dot - delta[row]);
    });
    multiply(rows, dim, keys, ByRows{rows_of(ds.data(), seq)}, ByRows{rows_of(k, dim)},
             [&](long row, long d, float sum) { dq[row * dim + d] = sum; });
    multiply(keys, dim, rows, ByColumns{rows_of(ds.data(), seq)}, ByRows{rows_of(q, dim)},
             [&](long key, long d, float sum) { dk[key * dim + d] += sum; });
    multiply(keys, dim, rows, ByColumns{rows_of(p.data(), seq)}, ByRows{rows_of(dy, dim)},
             [&](long key, long d, float sum) { dv[key * dim + d] += sum; });
  }
};

extern "C" void attention_backward(bf16* dq, bf16* dk, bf16* dv, const bf16* dy, const bf16* q, const bf16* k,
                                   const bf16* v, const bf16* y, const float* lse, int batch, int kv_heads, int queries,
                                   int seq, int dim, int causal, float scale) {
#pragma omp parallel for schedule(dynamic)
  for (long index = 0; index < long{batch} * kv_heads; ++index) {
    const long start = index * seq * dim;
    Cache cache{k + start, v + start, seq, dim, causal != 0, scale};
    for (long layer = index * queries; layer < (index + 1) * queries; ++layer) {
      for (long first = 0; first < seq; first += ROWS) {
        const long row = layer * seq + first;
        cache.take(first, dq + row * dim, dy + row * dim, q + row * dim, y + row * dim, lse + row);
      }
    }
    std::ranges::copy(cache.dk, dk + start);
    std::ranges::copy(cache.dv, dv + start);
  }
}
