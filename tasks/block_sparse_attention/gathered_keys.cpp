// A core takes a block of queries. Their listed keys are gathered as two GEMMs pack them, with a softmax in between.
//
// hone: tune WIDTH = 128, 256
#include <algorithm>
#include <cmath>
#include <hone/product.hpp>
#include <hone/vector.hpp>
#include <vector>

using hone::bf16, hone::load;

constexpr long kBlock = 128;

static void softmax(float* row, long length, float scale) {
  const auto dots = [&](long key, int count) { return load(row + key, count, -INFINITY); };
  const float largest = hone::max_over(length, dots);
  const float total = hone::sum_over(length, [&](long key, int count) {
    const hone::Floats exps = hone::exp_of_negative((dots(key, count) - largest) * scale);
    hone::store(row + key, exps, count);
    return exps;
  });
  for (long key = 0; key < length; ++key) row[key] /= total;
}

static void attend(bf16* y, const bf16* q, const bf16* k, const bf16* v, long rows, const std::vector<long>& keys,
                   long dim, float scale) {
  const long length = std::ssize(keys);
  std::vector<float> weights(rows * length);
  const auto copy_rows = [](auto start_of) {
    return [=](long, long row, long begin, long end, float* line) {
      std::copy(start_of(row) + begin, start_of(row) + end, line);
    };
  };
  const auto keep_rows = [](auto start_of) {
    return [=](long, long row, long begin, long end, const float* line) {
      std::copy_n(line, end - begin, start_of(row) + begin);
    };
  };
  const auto weights_of = [&](long row) { return weights.data() + row * length; };
  hone::multiply_in_blocks<float, kBlock, WIDTH, 128>(
      1, rows, length, dim, hone::ByRows{copy_rows([&](long row) { return q + row * dim; })},
      hone::ByColumns{copy_rows([&](long i) { return k + keys[i] * dim; })}, keep_rows(weights_of));
  for (long row = 0; row < rows; ++row) softmax(weights_of(row), length, scale);
  hone::multiply_in_blocks<float, kBlock, WIDTH, 128>(
      1, rows, dim, length, hone::ByRows{copy_rows(weights_of)},
      hone::ByRows{copy_rows([&](long i) { return v + keys[i] * dim; })},
      keep_rows([&](long row) { return y + row * dim; }));
}

extern "C" void block_sparse_attention(bf16* y, const bf16* q, const bf16* k, const bf16* v, const int* counts,
                                       const int* lists, int batch, int heads, int seq, int dim, float scale) {
  const long blocks = (seq + kBlock - 1) / kBlock;
#pragma omp parallel for schedule(dynamic)
  for (long job = 0; job < blocks * batch * heads; ++job) {
    const long list = job % (heads * blocks), first = job / blocks * seq * dim, row = job % blocks * kBlock;
    std::vector<long> keys;
    for (long i = 0; i < counts[list]; ++i) {
      const long begin = lists[list * blocks + i] * kBlock;
      for (long key = begin; key < std::min<long>(begin + kBlock, seq); ++key) keys.push_back(key);
    }
    attend(y + first + row * dim, q + first + row * dim, k + first, v + first, std::min(kBlock, seq - row), keys, dim,
           scale);
  }
}
