// One block per row, and k passes over it. Each finds the best element that comes after the one found before.
//
// hone: launch top_k<<<rows, 256>>>(values, indices, x, cols, k)
using hone::T;

constexpr int kBlock = 256;

struct Entry {
  float value;
  int col;
};

__device__ bool beats(Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.col < b.col); }

__global__ void top_k(T* values, int* indices, const T* x, int cols, int k) {
  __shared__ Entry best[kBlock];
  const int thread = threadIdx.x;
  const size_t row = blockIdx.x;

  Entry previous = {INFINITY, -1};
  for (int place = 0; place < k; ++place) {
    Entry mine = {-INFINITY, cols};
    for (int c = thread; c < cols; c += kBlock) {
      const Entry entry = {fmaxf(float(x[row * cols + c]), -INFINITY), c};  // NaN ranks last.
      if (beats(previous, entry) && beats(entry, mine)) mine = entry;
    }
    best[thread] = mine;
    __syncthreads();
    for (int half = kBlock / 2; half > 0; half /= 2) {
      if (thread < half && beats(best[thread + half], best[thread])) best[thread] = best[thread + half];
      __syncthreads();
    }
    previous = best[0];
    __syncthreads();
    if (thread == 0) {
      values[row * k + place] = x[row * cols + previous.col];
      indices[row * k + place] = previous.col;
    }
  }
}
