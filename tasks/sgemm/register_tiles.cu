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

// One thread's share of a ROWS x COLS window of a matrix, on its way from global to shared memory.
template <int ROWS, int COLS>
struct Share {
  static constexpr int kRowsApart = kThreads / (COLS / 4);
  static constexpr int kRuns = (ROWS + kRowsApart - 1) / kRowsApart;
  float4 runs[kRuns];

  __device__ static int row(int run) { return threadIdx.x / (COLS / 4) + run * kRowsApart; }
  __device__ static int col() { return threadIdx.x % (COLS / 4) * 4; }
  __device__ static bool has(int run) { return ROWS % kRowsApart == 0 || row(run) < ROWS; }

  // Only `rows` x `cols` of the window lie inside the matrix; the rest reads as zero.
  template <bool CHECKED>
  __device__ void load(const float* window, int stride, int rows, int cols) {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      if (!has(i)) continue;
      const float* from = window + (row(i) * stride + col());
      if constexpr (CHECKED) {
        const int left = row(i) < rows ? cols - col() : 0;
        runs[i] = {left > 0 ? from[0] : 0, left > 1 ? from[1] : 0, left > 2 ? from[2] : 0, left > 3 ? from[3] : 0};
      } else {
        runs[i] = four(*from);
      }
    }
  }

  __device__ void store(float (&to)[ROWS][COLS]) const {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      if (has(i)) four(to[row(i)][col()]) = runs[i];
    }
  }

  __device__ void store_transposed(float (&to)[COLS][ROWS + 4]) const {
#pragma unroll
    for (int i = 0; i < kRuns; ++i) {
      if (!has(i)) continue;
      to[col() + 0][row(i)] = runs[i].x;
      to[col() + 1][row(i)] = runs[i].y;
      to[col() + 2][row(i)] = runs[i].z;
      to[col() + 3][row(i)] = runs[i].w;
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
        if (row < rows && col < cols) c[row * stride + col] = sums[i][j];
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
  Share<BM, BK> from_a;
  Share<BK, BN> from_b;
  const int last = (k - 1) / BK * BK;
  const auto fetch = [&](int start) {
    start = min(start, last);  // Fetching the last slab again is cheaper than a branch.
    from_a.load<CHECKED>(a + start, k, rows, k - start);
    from_b.load<CHECKED>(b + start * n, n, k - start, cols);
  };
  const auto publish = [&](Slab& slab) {
    from_a.store_transposed(slab.a);
    from_b.store(slab.b);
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
