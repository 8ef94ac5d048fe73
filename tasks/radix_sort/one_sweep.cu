// One read of the keys counts all four digits, and then each digit takes a single sweep. A block sorts its tile in
// shared memory, and learns where each digit's run goes by looking back at what the tiles before it have posted.
//
// hone: tune BLOCK = 384, 256, 512
// hone: tune ITEMS = 18, 12, 16, 20, 24, 32
// hone: require (ITEMS + 8) * BLOCK <= 11776
// hone: define TILES = cdiv(n, BLOCK * ITEMS)
// hone: scratch u32 spare[2, n]
// hone: scratch u32 status[4 * (TILES + 1) * 256 + 4]
// hone: zero status
// hone: launch count_digits<<<min(cdiv(n, 4096), 2 * SM_COUNT), 1024>>>(status, keys, n, TILES)
// hone: launch find_starts<<<4, 256>>>(status, TILES)
// hone: launch sweep<<<TILES, BLOCK>>>(spare, spare + n, keys, values, status, n, 0)
// hone: launch sweep<<<TILES, BLOCK>>>(sorted_keys, sorted_values, spare, spare + n, status, n, 1)
// hone: launch sweep<<<TILES, BLOCK>>>(spare, spare + n, sorted_keys, sorted_values, status, n, 2)
// hone: launch sweep<<<TILES, BLOCK>>>(sorted_keys, sorted_values, spare, spare + n, status, n, 3)
#include <hone/pack.cuh>
#include <hone/reduce.cuh>

constexpr int kDigits = 256, kPasses = 4, kWarps = BLOCK / 32, kTile = BLOCK * ITEMS;

// A tile posts, for each digit, its own count and later where its run ends. The mark shares a word with the number, so
// that they need no fence.
constexpr unsigned kIsCount = 1U << 30, kIsEnd = 1U << 31, kNumber = kIsCount - 1;

__device__ unsigned digit_of(unsigned key, int pass) { return key >> 8 * pass & 255; }

// Row 0 has where each digit starts, and row t + 1 the posts of tile t. The passes' tickets follow the last pass.
__device__ unsigned* posts_of(unsigned* status, int pass, int tiles) { return status + pass * (tiles + 1) * kDigits; }

__global__ void count_digits(unsigned* status, const unsigned* keys, int n, int tiles) {
  constexpr int kCopies = 8;  // So that fewer lanes meet in a bank.
  __shared__ unsigned counts[kPasses * kDigits][kCopies];
  for (unsigned& count : counts[threadIdx.x]) count = 0;
  __syncthreads();
  for (int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x); i < n; i += 4 * gridDim.x * blockDim.x) {
    const auto pack = i + 4 <= n ? hone::load(keys + i) : hone::load_some(keys + i, n - i);
#pragma unroll
    for (int j = 0; j < 4 * kPasses; ++j) {
      if (i + j / 4 < n) atomicAdd(&counts[j % 4 * kDigits + digit_of(pack[j / 4], j % 4)][threadIdx.x % kCopies], 1);
    }
  }
  __syncthreads();
  unsigned total = 0;
  for (const unsigned count : counts[threadIdx.x]) total += count;
  atomicAdd(posts_of(status, threadIdx.x / kDigits, tiles) + threadIdx.x % kDigits, total);
}

__global__ void find_starts(unsigned* status, int tiles) {
  unsigned& own = posts_of(status, blockIdx.x, tiles)[threadIdx.x];
  own = hone::block_prefix_sum(own) | kIsEnd;
}

// How many keys with this digit the warp has had before this lane's. Eight ballots are faster than `match`.
__device__ int rank_in_warp(unsigned digit, int (&counts)[kDigits]) {
  unsigned peers = ~0U;
#pragma unroll
  for (int bit = 1; bit < kDigits; bit *= 2) {
    const unsigned have_it = __ballot_sync(~0U, digit & bit);
    peers &= digit & bit ? have_it : ~have_it;
  }
  const int lane = threadIdx.x % 32, leader = 31 - __clz(peers), earlier_peers = __popc(peers & ((1U << lane) - 1));
  const int before = lane == leader ? atomicAdd(&counts[digit], earlier_peers + 1) : 0;
  __syncwarp();
  return __shfl_sync(~0U, before, leader) + earlier_peers;
}

// Where the run starts whose own post this is. Tiles are drawn in order, so each earlier one is running or done.
__device__ int look_back(const volatile unsigned* post) {
  int start = 0;
  for (unsigned seen = 0; !(seen & kIsEnd); start += seen & kNumber) {
    post -= kDigits;
    while ((seen = *post) == 0) continue;
  }
  return start;
}

__global__ void __launch_bounds__(BLOCK, 768 / BLOCK)
    sweep(unsigned* __restrict__ to_keys, unsigned* __restrict__ to_values, const unsigned* __restrict__ keys,
          const unsigned* __restrict__ values, unsigned* status, int n, int pass) {
  __shared__ unsigned sorted[kTile];
  __shared__ int of_warp[kWarps][kDigits], shifts[kDigits], tile;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (threadIdx.x == 0) tile = atomicAdd(posts_of(status, kPasses, gridDim.x) + pass, 1);
  for (int digit = lane; digit < kDigits; digit += 32) of_warp[warp][digit] = 0;
  __syncthreads();

  // Past the end, the largest key fills the tile. It sorts last, and is never written.
  const int first = tile * kTile + warp * 32 * ITEMS + lane, length = n - tile * kTile;
  unsigned items[ITEMS];
  int ranks[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) items[i] = first + 32 * i < n ? keys[first + 32 * i] : ~0U;
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) ranks[i] = rank_in_warp(digit_of(items[i], pass), of_warp[warp]);
  __syncthreads();

  // Thread d looks after digit d.
  const bool has_digit = threadIdx.x < kDigits;
  volatile unsigned* post = posts_of(status, pass, gridDim.x) + (tile + 1) * kDigits + threadIdx.x;
  int count = 0;
  for (int other = 0; other < kWarps && has_digit; ++other) count += of_warp[other][threadIdx.x];
  if (has_digit) *post = count | kIsCount;
  const int start_in_tile = hone::block_prefix_sum(count);
  for (int other = 0, start = start_in_tile; other < kWarps && has_digit; ++other) {
    const int own = of_warp[other][threadIdx.x];
    of_warp[other][threadIdx.x] = start;
    start += own;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0; i < ITEMS; ++i) {
    ranks[i] += of_warp[warp][digit_of(items[i], pass)];
    sorted[ranks[i]] = items[i];
    items[i] = first + 32 * i < n ? values[first + 32 * i] : 0;  // It travels during the look back.
  }
  if (has_digit) {
    const int start = look_back(post);
    *post = (start + count) | kIsEnd;
    shifts[threadIdx.x] = start - start_in_tile;
  }
  __syncthreads();

  int places[ITEMS];
#pragma unroll
  for (int i = 0, at = threadIdx.x; i < ITEMS; ++i, at += BLOCK) {
    places[i] = shifts[digit_of(sorted[at], pass)] + at;
    if (at < length) to_keys[places[i]] = sorted[at];
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) sorted[ranks[i]] = items[i];
  __syncthreads();
#pragma unroll
  for (int i = 0, at = threadIdx.x; i < ITEMS; ++i, at += BLOCK) {
    if (at < length) to_values[places[i]] = sorted[at];
  }
}
