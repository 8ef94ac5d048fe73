// Each chain must agree with itself, and together they must behave like the reference's.
//
// A right kernel's chain and the reference's are independent draws from one distribution, so the difference d of any
// statistic is as likely to be negative as positive. By Hoeffding's inequality, |sum d| then exceeds t sqrt(sum d^2)
// with a probability below 2 exp(-t^2 / 2), for any number of chains and whether or not they have converged. With
// t = 7.5 and at most 536 statistics, a right kernel is refused less than once in a billion runs.
constexpr double kSigmas = 7.5;

// hone: each chain < chains
const char* check_chain(long chain, const real* position, const real* log_density, const int* accepted,
                        const real* start, const real* precision, int dim, int iterations) {
  const real* q = position + chain * dim;
  real energy = 0, magnitude = 0;
  bool moved = false;
  for (int i = 0; i < dim; ++i) {
    real gradient = 0, gross = 0;
#pragma omp simd reduction(+ : gradient, gross)
    for (int j = 0; j < dim; ++j) {
      gradient += precision[i * dim + j] * q[j];
      gross += fabs(precision[i * dim + j] * q[j]);
    }
    energy += q[i] * gradient / 2;
    magnitude += fabs(q[i]) * gross / 2;
    moved = moved || q[i] != start[chain * dim + i];
  }
  if (!isfinite(energy)) return "a chain's position is not finite";
  if (!(fabs(log_density[chain] + energy) <= (2 * dim + 32) * 0x1p-24 * magnitude + 0x1p-126))
    return "a chain's log_density is not that of its position";
  if (accepted[chain] < 0 || accepted[chain] > iterations) return "a chain's count of accepted proposals is impossible";
  if (accepted[chain] == 0 && moved) return "a chain moved although it accepted no proposal";
  return nullptr;
}

// Independent values of one statistic, each found in the kernel's chains and expected from the reference's.
struct Differences {
  double sum = 0, squares = 0;
  long count = 0;

  void add(double found, double expected) {
    // The difference is relative, so that a few wild chains cannot drown the rest.
    const double d = found == expected ? 0 : (found - expected) / (fabs(found) + fabs(expected));
    sum += d;
    squares += d * d;
    ++count;
  }

  // The second term is for rounding, which may lean one way.
  bool beyond_chance() const { return fabs(sum) > kSigmas * sqrt(squares) + 1e-4 * count; }
};

// The kernel's chains beside the reference's.
struct Comparison {
  const real *position, *expected_position, *log_density, *expected_log_density;
  const int *accepted, *expected_accepted;
  long chains, dim;

  struct Chain {
    long index;
    const real* q;
    real log_density;
    int accepted;
  };

  bool differs(auto statistic) const {
    Differences differences;
    for (long c = 0; c < chains; ++c) {
      differences.add(statistic(Chain{c, position + c * dim, log_density[c], accepted[c]}),
                      statistic(Chain{c, expected_position + c * dim, expected_log_density[c], expected_accepted[c]}));
    }
    return differences.beyond_chance();
  }
};

// The last item looks at whole chains, and each other at one coordinate.
//
// hone: each i < dim + 1
const char* check_statistics(long i, const real* position, const real* expected_position, const real* log_density,
                             const real* expected_log_density, const int* accepted, const int* expected_accepted,
                             const real* start, long chains, long dim) {
  const Comparison comparison{position, expected_position, log_density, expected_log_density,
                              accepted, expected_accepted, chains,      dim};
  using Chain = Comparison::Chain;
  const auto jump = [&](Chain chain, long k) { return chain.q[k] - start[chain.index * dim + k]; };
  if (i < dim) {
    if (comparison.differs([&](Chain chain) { return chain.q[i]; }))
      return "a coordinate has the wrong mean; do chains share random numbers?";
    if (comparison.differs([&](Chain chain) { return chain.q[i] * chain.q[i]; }))
      return "a coordinate has the wrong variance";
    if (comparison.differs([&](Chain chain) { return chain.q[i] * start[chain.index * dim + i]; }))
      return "a coordinate has the wrong correlation with its start";
    if (comparison.differs([&](Chain chain) { return jump(chain, i) * jump(chain, (i + 1) % dim); }))
      return "neighbouring coordinates have the wrong correlation; do they share random numbers?";
    return nullptr;
  }
  const auto distance = [&](Chain chain) {
    double squares = 0;
    for (long k = 0; k < dim; ++k) squares += jump(chain, k) * jump(chain, k);
    return squares;
  };
  if (comparison.differs([](Chain chain) { return chain.accepted; })) return "the acceptance rate is wrong";
  if (comparison.differs([&](Chain chain) { return distance(chain) == 0; }))
    return "the wrong share of chains never moved";
  if (comparison.differs([](Chain chain) { return chain.log_density; })) return "the mean log-density is wrong";
  if (comparison.differs(distance)) return "the chains end at the wrong distance from their starts";
  return nullptr;
}

// Chains that share random numbers jump the same way. Each item pairs those whose indices differ in one bit, as the
// lanes of a vector do, or the same thread of two blocks. No chain is in two pairs, so the pairs are independent.
//
// hone: each bit < 20
const char* check_independence(long bit, const real* position, const real* expected_position, const real* start,
                               long chains, long dim) {
  const long stride = 1L << bit, apart = stride * dim;
  const auto agreement = [&](const real* q, long chain) {
    double sum = 0;
    for (long k = chain * dim; k < (chain + 1) * dim; ++k) sum += (q[k] - start[k]) * (q[k + apart] - start[k + apart]);
    return sum;
  };
  Differences differences;
  for (long c = 0; c + stride < chains; ++c) {
    if (!(c & stride)) differences.add(agreement(position, c), agreement(expected_position, c));
  }
  return differences.beyond_chance() ? "the chains are correlated; do they share random numbers?" : nullptr;
}
