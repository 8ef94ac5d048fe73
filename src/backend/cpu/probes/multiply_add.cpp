// Independent chains of fused multiply-adds in the widest registers, on every core.
//
// hone: tune REAL = float, double
// hone: define BYTES_PER_CHAIN = 64 << 20
// hone: define WORK = SM_COUNT * 12 * BYTES_PER_CHAIN / (REAL == float ? 4 : 8) * 2
// hone: entry multiply_add(y, SM_COUNT, 0.999)
#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

using Vector [[gnu::vector_size(kVectorBytes)]] = REAL;

void multiply_add(Vector* y, int cores, REAL factor) {
#pragma omp parallel for
  for (int core = 0; core < cores; ++core) {
    Vector chains[12];
    for (int c = 0; c < 12; ++c) chains[c] = Vector{} + static_cast<REAL>(core + c);
    for (int round = 0; round < BYTES_PER_CHAIN / kVectorBytes; ++round) {
#pragma GCC unroll 12
      for (Vector& chain : chains) chain = chain * factor + REAL{0.5};
    }
    for (const Vector& chain : chains) y[core] += chain;
  }
}
