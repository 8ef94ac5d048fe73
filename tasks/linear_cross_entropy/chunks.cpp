// CHUNK tokens at a time go through three packed GEMMs. Between them, their logits become their gradients in place.
//
// hone: tune CHUNK = 192, 96, 384
#include <algorithm>
#include <cmath>
#include <hone/product.hpp>
#include <hone/vector.hpp>
#include <vector>

using hone::bf16, hone::ByColumns, hone::ByRows, hone::load;

template <class Element>
static auto rows_of(const Element* matrix, long stride) {
  return [=](long, long row, long begin, long end, float* line) {
    std::copy_n(matrix + row * stride + begin, end - begin, line);
  };
}

template <class Element>
static auto into(Element* matrix, long stride, bool adds = false) {
  return [=](long, long row, long begin, long end, const float* sums) {
    for (long col = begin; col < end; ++col)
      matrix[row * stride + col] = sums[col - begin] + (adds ? float{matrix[row * stride + col]} : 0);
  };
}

// Returns the row's loss.
static float differentiate(float* row, long vocab, int label, float share) {
  if (label < 0) return std::fill_n(row, vocab, 0), 0;
  const auto logits = [&](long word, int count) { return load(row + word, count, -INFINITY); };
  const float top = hone::max_over(vocab, logits), own = row[label];
  const float total = hone::sum_over(vocab, [&](long word, int count) {
    const hone::Floats exps = hone::exp_of_negative(logits(word, count) - top);
    hone::store(row + word, exps, count);
    return exps;
  });
  row[label] -= total;
  for (long word = 0; word < vocab; ++word) row[word] *= share / total;
  return top - own + std::log(total);
}

extern "C" void linear_cross_entropy(float* loss, bf16* dx, bf16* dw, const bf16* x, const bf16* w, const int* labels,
                                     int tokens, int vocab, int hidden) {
  const long counted = std::count_if(labels, labels + tokens, [](int label) { return label >= 0; });
  const float share = 1 / std::max(static_cast<float>(counted), 1.0F);
  std::vector<float> logits(std::min<long>(CHUNK, tokens) * vocab), dw_sums(static_cast<long>(vocab) * hidden);
  const auto multiply = [](auto... arguments) { hone::multiply_in_blocks<float, 96, 256, 256>(1, arguments...); };
  double sum = 0;
  for (long first = 0; first < tokens; first += CHUNK) {
    const long rows = std::min<long>(CHUNK, tokens - first);
    const auto own_x = rows_of(x + first * hidden, hidden), all_w = rows_of(w, hidden);
    multiply(rows, vocab, hidden, ByRows{own_x}, ByColumns{all_w}, into(logits.data(), vocab));
#pragma omp parallel for reduction(+ : sum)
    for (long row = 0; row < rows; ++row) sum += differentiate(&logits[row * vocab], vocab, labels[first + row], share);
    const auto slopes = rows_of(logits.data(), vocab);
    multiply(rows, hidden, vocab, ByRows{slopes}, ByRows{all_w}, into(dx + first * hidden, hidden));
    multiply(vocab, hidden, rows, ByColumns{slopes}, ByRows{own_x}, into(dw_sums.data(), hidden, true));
  }
  std::ranges::copy(dw_sums, dw);
  *loss = static_cast<float>(sum * share);
}
