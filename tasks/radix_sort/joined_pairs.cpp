// Three passes of 11 bits. Each core counts the digits of its share and then moves it. Between the passes a key and
// its value lie side by side, so that a digit fills one cache line at a time and not two.
//
// hone: scratch u32 spare[2, n, 2]
// hone: entry radix_sort(sorted_keys, sorted_values, keys, values, spare, n)
#include <omp.h>

#include <array>
#include <utility>
#include <vector>

constexpr int kBits = 11, kDigits = 1 << kBits;

struct Pair {
  unsigned key, value;
};

using Counts = std::vector<std::array<int, kDigits>>;

// For every thread of a team.
static void sort_by_digit(int pass, long n, Counts& counts, auto read, auto write) {
  const int thread = omp_get_thread_num(), threads = omp_get_num_threads();
  const long first = n * thread / threads, end = n * (thread + 1) / threads;
  const auto digit_of = [=](Pair pair) { return pair.key >> kBits * pass & (kDigits - 1); };
  auto& own = counts[thread] = {};
  for (long i = first; i < end; ++i) ++own[digit_of(read(i))];
#pragma omp barrier
#pragma omp single
  for (int digit = 0, start = 0; digit < kDigits; ++digit) {
    for (int other = 0; other < threads; ++other) start += std::exchange(counts[other][digit], start);
  }
  for (long i = first; i < end; ++i) {
    const Pair pair = read(i);
    write(own[digit_of(pair)]++, pair);
  }
#pragma omp barrier
}

extern "C" void radix_sort(unsigned* sorted_keys, unsigned* sorted_values, const unsigned* keys, const unsigned* values,
                           Pair* spare, int n) {
  Counts counts(omp_get_max_threads());
  const auto given = [=](long i) { return Pair{keys[i], values[i]}; };
  const auto from = [](const Pair* pairs) { return [=](long i) { return pairs[i]; }; };
  const auto to = [](Pair* pairs) { return [=](long i, Pair pair) { pairs[i] = pair; }; };
  const auto result = [=](long i, Pair pair) { sorted_keys[i] = pair.key, sorted_values[i] = pair.value; };
#pragma omp parallel
  {
    sort_by_digit(0, n, counts, given, to(spare));
    sort_by_digit(1, n, counts, from(spare), to(spare + n));
    sort_by_digit(2, n, counts, from(spare + n), result);
  }
}
