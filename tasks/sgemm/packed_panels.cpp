// Take k in slabs of KC, and copy each slab of a and b into narrow panels, in the order they will be read.
// A tile of c then sums in vector registers, from a panel of a that stays in L1 and NC columns of b that
// stay in L2. The cores share out the packing, then the MC x NC blocks of c.
//
// hone: tune TILE_ROWS = 6, 4
// hone: tune KC = 352, 128, 256, 512
// hone: tune MC = 192, 96, 384
// hone: tune NC = 96, 192, 384
// hone: scratch f32 packed_a[(m + TILE_ROWS) * KC]
// hone: scratch f32 packed_b[(n + 96) * KC]
// hone: entry sgemm(c, a, b, m, n, k, packed_a, packed_b)

// Three quarters of the vector registers hold sums.
#if defined(__AVX512F__)
constexpr int kLanes = 16, kSums = 24;
#elif defined(__AVX__)
constexpr int kLanes = 8, kSums = 12;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kSums = 24;
#else
constexpr int kLanes = 4, kSums = 12;
#endif
constexpr int kTileVectors = kSums / TILE_ROWS;
constexpr int kTileCols = kTileVectors * kLanes;
static_assert(kTileCols <= 96, "packed_b has room for 96 columns of padding");

// A vector that may lie at any float's address.
using Floats = float __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));

static long min(long a, long b) { return a < b ? a : b; }
static long round_up(long value, long step) { return (value + step - 1) / step * step; }

// Copies up to TILE_ROWS rows of a, column by column. The last row stands in for any that are missing.
static void pack_a(float* __restrict panel, const float* a, long stride, long rows, long depth) {
  for (long p = 0; p < depth; ++p) {
    for (long r = 0; r < TILE_ROWS; ++r) panel[p * TILE_ROWS + r] = a[min(r, rows - 1) * stride + p];
  }
}

// Deals one row of b out among the panels, and pads the last with zeros.
static void pack_b(float* panels, const float* row, long n, long depth) {
  long j = 0;
  for (; j + kTileCols <= n; j += kTileCols) {
    for (int s = 0; s < kTileCols; s += kLanes) *(Floats*)&panels[j * depth + s] = *(const Floats*)&row[j + s];
  }
  if (j == n) return;
  for (int s = 0; s < kTileCols; ++s) panels[j * depth + s] = j + s < n ? row[j + s] : 0;
}

// Writes the product of two panels to a whole tile, or adds it.
static void multiply_tile(float* c, long stride, const float* a, const float* b, long depth, bool add) {
  for (int r = 0; r < TILE_ROWS; ++r) {
    for (long v = 0; v < kTileVectors; ++v) __builtin_prefetch(&c[r * stride + v * kLanes], /*for writing*/ 1);
  }
  Floats sums[TILE_ROWS][kTileVectors] = {};
#pragma GCC unroll 4
  for (long p = 0; p < depth; ++p, a += TILE_ROWS, b += kTileCols) {
#pragma GCC unroll 8
    for (int r = 0; r < TILE_ROWS; ++r) {
#pragma GCC unroll 8
      for (long v = 0; v < kTileVectors; ++v) sums[r][v] += a[r] * *(const Floats*)&b[v * kLanes];
    }
  }
#pragma GCC unroll 8
  for (int r = 0; r < TILE_ROWS; ++r) {
#pragma GCC unroll 8
    for (long v = 0; v < kTileVectors; ++v) {
      Floats* to = (Floats*)&c[r * stride + v * kLanes];
      *to = add ? *to + sums[r][v] : sums[r][v];
    }
  }
}

// The same for a tile that the edge of c cuts to rows x cols.
static void multiply_edge(float* c, long stride, const float* a, const float* b, long depth, bool add, long rows,
                          long cols) {
  float tile[TILE_ROWS * kTileCols];
  multiply_tile(tile, kTileCols, a, b, depth, false);
  for (long r = 0; r < rows; ++r) {
    for (long s = 0; s < cols; ++s) c[r * stride + s] = tile[r * kTileCols + s] + (add ? c[r * stride + s] : 0);
  }
}

static void multiply_block(float* c, long stride, const float* a, const float* b, long depth, bool add, long rows,
                           long cols) {
  for (long i = 0; i < rows; i += TILE_ROWS) {
    for (long j = 0; j < cols; j += kTileCols) {
      if (i + TILE_ROWS <= rows && j + kTileCols <= cols) {
        multiply_tile(c + i * stride + j, stride, a + i * depth, b + j * depth, depth, add);
      } else {
        multiply_edge(c + i * stride + j, stride, a + i * depth, b + j * depth, depth, add, min(TILE_ROWS, rows - i),
                      min(kTileCols, cols - j));
      }
    }
  }
}

extern "C" void sgemm(float* c, const float* a, const float* b, int m, int n, int k, float* packed_a, float* packed_b) {
  const long block_rows = round_up(MC, TILE_ROWS), block_cols = round_up(NC, kTileCols);
#pragma omp parallel
  for (long slab = 0; slab < k; slab += KC) {
    const long depth = min(KC, k - slab);
#pragma omp for nowait
    for (long i = 0; i < m; i += TILE_ROWS) pack_a(packed_a + i * depth, a + i * k + slab, k, m - i, depth);
#pragma omp for
    for (long p = 0; p < depth; ++p) pack_b(packed_b + p * kTileCols, b + (slab + p) * n, n, depth);
#pragma omp for collapse(2) schedule(dynamic)
    for (long j = 0; j < n; j += block_cols) {
      for (long i = 0; i < m; i += block_rows) {
        multiply_block(c + i * n + j, n, packed_a + i * depth, packed_b + j * depth, depth, slab > 0,
                       min(block_rows, m - i), min(block_cols, n - j));
      }
    }
  }
}
