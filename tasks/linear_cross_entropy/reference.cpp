// `logits` has a column for each token, so that neighbouring work items read neighbouring values. It then holds their
// gradients.
//
// hone: scratch real turned[hidden, tokens]
// hone: scratch real logits[vocab, tokens]
// hone: scratch real losses[tokens]
// hone: scratch real tops[tokens]
// hone: scratch real factors[tokens]
// hone: scratch real complements[tokens]
// hone: scratch i32 counted[1]
#include <hone/reference.hpp>

// hone: each p < hidden, token < tokens
void turn(long p, long token, real* turned, const real* x, long tokens, long hidden) {
  turned[p * tokens + token] = x[token * hidden + p];
}

// hone: each i < cdiv(vocab, 16), j < cdiv(tokens, 4)
void project(long i, long j, real* logits, const real* turned, const real* w, long tokens, long vocab, long hidden) {
  hone::dot_products(
      {16 * i, vocab}, {4 * j, tokens}, hidden, [&](long word, long p) { return w[word * hidden + p]; },
      [&](long token, long p) { return turned[p * tokens + token]; },
      [&](long word, long token, real sum) { logits[word * tokens + token] = sum; });
}

// Where a label is nearly certain, 1 - its chance cancels. In f64 that is avoided, and in f32 it is left as usual code has
// it, so that the tolerance allows for both.
//
// hone: each token < tokens
void normalise(long token, real* losses, real* tops, real* factors, real* complements, const real* logits,
               const int* labels, long tokens, long vocab) {
  const auto logit = [&](long word) { return logits[word * tokens + token]; };
  const long label = labels[token] < 0 ? 0 : labels[token];
  real top = logit(0), others = 0;
  for (long word = 0; word < vocab; ++word) top = fmax(top, logit(word));
  for (long word = 0; word < vocab; ++word) others += word == label ? 0 : exp(logit(word) - top);
  const real own = exp(logit(label) - top), total = own + others;
  const bool is_careful = sizeof(real) == 8 && own > others;
  tops[token] = top;
  factors[token] = 1 / total;
  complements[token] = is_careful ? others / total : 1 - own / total;
  losses[token] = labels[token] < 0 ? 0 : is_careful ? log1p(others) : top - logit(label) + log(total);
}

// hone: once
void average(real* loss, int* counted, const real* losses, const int* labels, long tokens) {
  real sum = 0;
  int count = 0;
  for (long token = 0; token < tokens; ++token) {
    sum += losses[token];
    count += labels[token] < 0 ? 0 : 1;
  }
  *counted = count;
  *loss = count > 0 ? sum / count : 0;
}

// hone: each word < vocab, token < tokens
void differentiate(long word, long token, real* logits, const real* tops, const real* factors, const real* complements,
                   const int* counted, const int* labels, long tokens) {
  real& logit = logits[word * tokens + token];
  const real chance = exp(logit - tops[token]) * factors[token];
  logit = labels[token] < 0 ? 0 : (word == labels[token] ? -complements[token] : chance) / *counted;
}

// hone: each i < cdiv(tokens, 16), j < cdiv(hidden, 4)
void of_x(long i, long j, real* dx, const real* logits, const real* w, long tokens, long vocab, long hidden) {
  hone::dot_products(
      {16 * i, tokens}, {4 * j, hidden}, vocab, [&](long token, long word) { return logits[word * tokens + token]; },
      [&](long p, long word) { return w[word * hidden + p]; },
      [&](long token, long p, real sum) { dx[token * hidden + p] = sum; });
}

// hone: each i < cdiv(vocab, 16), j < cdiv(hidden, 4)
void of_w(long i, long j, real* dw, const real* logits, const real* x, long tokens, long vocab, long hidden) {
  hone::dot_products(
      {16 * i, vocab}, {4 * j, hidden}, tokens, [&](long word, long token) { return logits[word * tokens + token]; },
      [&](long p, long token) { return x[token * hidden + p]; },
      [&](long word, long p, real sum) { dw[word * hidden + p] = sum; });
}
