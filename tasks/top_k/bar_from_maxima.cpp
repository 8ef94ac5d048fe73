// A row is streamed once for the maximum of each group of VECTORS vectors. The kth largest of those is a bar that few
// groups reach. They are read again from the cache, and what clears the bar is sorted.
//
// hone: tune VECTORS = 4, 2, 8
// hone: tune AHEAD = 1024, 0, 256
// hone: tune ROWS_PER_TURN = 4, 1, 16
#include <algorithm>
#include <functional>
#include <hone/vector.hpp>
#include <vector>

using hone::T;

constexpr int kGroup = VECTORS * hone::kLanes;
constexpr float kLowest = -__builtin_inff();

struct Entry {
  float value;
  int col;
};

// One core's lists, which keep their memory from row to row.
struct Lists {
  std::vector<float> maxima, ranked;
  std::vector<Entry> finalists;
};

static float max_of(const T* x, int length) {
  hone::Floats lanes = hone::broadcast(kLowest);
  hone::for_each_vector<VECTORS>(length, [&](long i, int count) {
    if (AHEAD > 0) __builtin_prefetch(x + i + AHEAD);
    lanes = hone::max(hone::load(x + i, count, kLowest), lanes);  // In this order it passes over NaN.
  });
  return hone::max_of_lanes(lanes);
}

static float kth_largest(std::vector<float>& values, int k) {
  if (std::ssize(values) < k) return kLowest;
  std::nth_element(values.begin(), values.begin() + k - 1, values.end(), std::greater());
  return values[k - 1];
}

static void select_row(T* values, int* indices, const T* x, int cols, int k, Lists& lists) {
  auto& [maxima, ranked, finalists] = lists;
  maxima.clear();
  for (int c = 0; c < cols; c += kGroup) maxima.push_back(max_of(x + c, std::min(kGroup, cols - c)));
  const float bar = kth_largest(ranked = maxima, k);

  finalists.clear();
  for (int first = 0; first < cols; first += kGroup) {
    if (maxima[first / kGroup] < bar) continue;
    for (int c = first; c < std::min(first + kGroup, cols); ++c) {
      if (!(x[c] < bar)) finalists.push_back({std::max(kLowest, float{x[c]}), c});
    }
  }
  std::partial_sort(finalists.begin(), finalists.begin() + k, finalists.end(),
                    [](Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.col < b.col); });
  for (int i = 0; i < k; ++i) {
    values[i] = x[finalists[i].col];
    indices[i] = finalists[i].col;
  }
}

extern "C" void top_k(T* values, int* indices, const T* x, int rows, int cols, int k) {
#pragma omp parallel
  {
    Lists lists;
#pragma omp for schedule(dynamic, ROWS_PER_TURN)
    for (long row = 0; row < rows; ++row)
      select_row(values + row * k, indices + row * k, x + row * cols, cols, k, lists);
  }
}
