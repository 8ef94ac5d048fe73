// A block computes BM x BN of c, and each thread TM x TN of that in registers. Both levels are double-buffered:
// the next slab of BK comes from global memory, and the next step's operands from shared memory, while
// the present ones are multiplied. Only tiles that need them pay for bounds checks.
//
// hone: tune BM = 64, 128, 256
// hone: tune BN = 256, 64, 128
// hone: tune BK = 8, 16
// hone: tune TM = 16, 8
// hone: tune TN = 8, 16
// hone: tune ZIGZAG = 1, 0
// hone: require TM * TN <= 128 && BN >= 8 * TN
// hone: require BM * BN / (TM * TN) >= 128 && BM * BN <= 32768
// hone: require 2 * BK * (BM + 4 + BN) * 4 <= 49152
// hone: launch sgemm<<<dim3(cdiv(n, BN), cdiv(m, BM)), BM * BN / (TM * TN)>>>(c, a, b, m, n, k)

constexpr int kThreads = BM * BN / (TM * TN);

// A warp's lanes form a 4 x 8 grid. Each owns runs of four rows and four columns, interleaved with its
// neighbours', so that it reads shared memory 16 bytes at a time and without bank conflicts.
constexpr int kLaneRows = 4, kLaneCols = 8;
constexpr int kWarpsAcross = BN / (kLaneCols * TN);

struct Position {
  int row, col;
};

// BK steps along k. The part from a is transposed, and padded to spread those writes over the banks.
struct alignas(16) Slab {
  float a[BK][BM + 4];
  float b[BK][BN];
};

// What one thread multiplies in one step.
struct alignas(16) Operands {
  float a[TM], b[TN];
};

__device__ float4& four(float& first) { return reinterpret_cast<float4&>(first); }
__device__ const float4& four(const float& first) { return reinterpret_cast<const float4&>(first); }

enum Side { kA, kB };

// One thread's share of a slab of a or b, on its way from global to shared memory. It has runs of four elements, which
// with CHECKED are loaded one by one, so they are chosen for neighbouring threads to read neighbouring addresses.
template <Side SIDE, bool CHECKED>
struct Share {
  // A line is a row of a, or a column of b.
  static constexpr int kLines = SIDE == kA ? BM : BN, kAllRuns = kLines * BK / 4;
  static constexpr int kRuns = (kAllRuns + kThreads - 1) / kThreads;
  static constexpr int kRunsAcross = SIDE == kB ? BN / 4 : CHECKED ? BK : BK / 4;
  float4 runs[kRuns];

  __device__ static int down(int run) { return threadIdx.x / kRunsAcross + run * (kThreads / kRunsAcross); }
  __device__ static int across() { return threadIdx.x % kRunsAcross; }
  __device__ static bool has(int run) { return kAllRuns % kThreads == 0 || threadIdx.x + run * kThreads < kAllRuns; }

  // Steps beyond the matrix read as zero. Lines beyond it repeat its last, and their sums are never stored.
  __device__ void load(const float* window, int stride, int lines, int steps) {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      if (!has(i)) continue;
      const auto element = [&](int e) {
        if (SIDE == kA) return window[min(4 * down(i) + e, lines - 1) * stride + across()];
        return window[down(i) * stride + min(across() + e * BN / 4, lines - 1)];
      };
      if constexpr (CHECKED) {
        runs[i] = {};
        if ((SIDE == kA ? across() : down(i)) < steps) runs[i] = {element(0), element(1), element(2), element(3)};
      } else {
        runs[i] = four(window[down(i) * stride + 4 * across()]);
      }
    }
  }

  __device__ void store(Slab& slab) const {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      if (!has(i)) continue;
      if constexpr (SIDE == kB) {
        four(slab.b[down(i)][4 * across()]) = runs[i];
      } else if constexpr (CHECKED) {
        four(slab.a[across()][4 * down(i)]) = runs[i];
      } else {
#pragma unroll
        for (int e = 0; e < 4; ++e) slab.a[4 * across() + e][down(i)] = (&runs[i].x)[e];
      }
    }
  }
};

// Where in the block's tile this thread's sum [i][j] belongs.
__device__ Position position_of(int i, int j) {
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  return {warp / kWarpsAcross * kLaneRows * TM + (i / 4 * kLaneRows + lane / kLaneCols) * 4 + i % 4,
          warp % kWarpsAcross * kLaneCols * TN + (j / 4 * kLaneCols + lane % kLaneCols) * 4 + j % 4};
}

__device__ Operands operands_at(const Slab& slab, int step) {
  Operands operands;
#pragma unroll
  for (int i = 0; i < TM; i += 4) four(operands.a[i]) = four(slab.a[step][position_of(i, 0).row]);
#pragma unroll
  for (int j = 0; j < TN; j += 4) four(operands.b[j]) = four(slab.b[step][position_of(0, j).col]);
  return operands;
}

// With ZIGZAG, each multiplication shares an operand with the one before, which saves a register read.
__device__ void add_outer_product(float (&sums)[TM][TN], const Operands& operands) {
#pragma unroll
  for (int j = 0; j < TN; ++j) {
#pragma unroll
    for (int turn = 0; turn < TM; ++turn) {
      const int i = ZIGZAG && j % 2 ? TM - 1 - turn : turn;
      sums[i][j] += operands.a[i] * operands.b[j];
    }
  }
}

template <bool CHECKED>
__device__ void store_sums(float* c, int stride, int rows, int cols, const float (&sums)[TM][TN]) {
#pragma unroll
  for (int i = 0; i < TM; ++i) {
#pragma unroll
    for (int j = 0; j < TN; j += CHECKED ? 1 : 4) {
      const auto [row, col] = position_of(i, j);
      if constexpr (CHECKED) {
        const int source = col / 4 + col % 4 * (BN / 4);  // as Share dealt out the columns
        if (row < rows && source < cols) c[row * stride + source] = sums[i][j];
      } else {
        // Adding zero makes a copy. Without it the sums are tied to consecutive registers, whose banks then
        // clash with the operands' in the main loop.
        four(c[row * stride + col]) = {sums[i][j] + 0, sums[i][j + 1] + 0, sums[i][j + 2] + 0, sums[i][j + 3] + 0};
      }
    }
  }
}

// The pointers are to the block's own corner of each matrix, and `rows` x `cols` of c lie beyond it.
template <bool CHECKED>
__device__ void multiply_tile(float* c, const float* a, const float* b, int rows, int cols, int n, int k,
                              Slab (&slabs)[2]) {
  Share<kA, CHECKED> from_a;
  Share<kB, CHECKED> from_b;
  const int last = (k - 1) / BK * BK;
  const auto fetch = [&](int start) {
    start = min(start, last);  // Fetching the last slab again is cheaper than a branch.
    from_a.load(a + start, k, rows, k - start);
    from_b.load(b + start * n, n, cols, k - start);
  };
  const auto publish = [&](Slab& slab) {
    from_a.store(slab);
    from_b.store(slab);
    __syncthreads();
  };

  float sums[TM][TN] = {};
  fetch(0);
  publish(slabs[0]);
  fetch(BK);
  Operands now = operands_at(slabs[0], 0);
  for (int start = 0, current = 0; start < k; start += BK, current ^= 1) {
#pragma unroll
    for (int step = 1; step <= BK; ++step) {
      if (step == BK) {
        publish(slabs[current ^ 1]);
        fetch(start + 2 * BK);  // At the top of the loop, the compiler would delay these loads to save registers.
      }
      const Operands next = step == BK ? operands_at(slabs[current ^ 1], 0) : operands_at(slabs[current], step);
      add_outer_product(sums, now);
      now = next;
    }
  }
  store_sums<CHECKED>(c, n, rows, cols, sums);
}

// The second bound allows each thread twice as many registers as it has sums.
__global__ void __launch_bounds__(kThreads, 32768 / (BM * BN))
    sgemm(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int m, int n, int k) {
  __shared__ Slab slabs[2];
  const int row = blockIdx.y * BM, col = blockIdx.x * BN;
  c += row * n + col;
  a += row * k;
  b += col;
  const bool whole_and_aligned = row + BM <= m && col + BN <= n && k % BK == 0 && n % 4 == 0;
  if (whole_and_aligned) {
    multiply_tile<false>(c, a, b, m - row, n - col, n, k, slabs);
  } else {
    multiply_tile<true>(c, a, b, m - row, n - col, n, k, slabs);
  }
}
