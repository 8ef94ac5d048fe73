// One read of the keys counts all four digits, and then each digit takes a single sweep. A block sorts its tile in
// shared memory, and learns where each digit's run goes by looking back at what the tiles before it have posted.
// Between sweeps a value lies beside its key, so that a run is twice as long.
//
// hone: arch sm_80+
// hone: tune BLOCK = 384, 512, 256
// hone: tune ITEMS = 24, 16, 20, 12
// hone: require BLOCK * ITEMS <= 10240
// hone: define TILES = cdiv(n, BLOCK * ITEMS)
// hone: scratch u64 even[n]
// hone: scratch u64 odd[n]
// hone: scratch u32 status[4 * (TILES + 1) * 256 + 4]
// hone: zero status
// hone: launch count_digits<<<min(cdiv(n, 4096), 2 * SM_COUNT), 1024>>>(status, keys, n, TILES)
// hone: launch find_starts<<<4, 256>>>(status, TILES)
// hone: launch sweep<0, Joined, Apart<const unsigned>><<<TILES, BLOCK, 8 * BLOCK * ITEMS>>>({even}, {keys, values}, status, n)
// hone: launch sweep<1, Joined, Joined><<<TILES, BLOCK, 8 * BLOCK * ITEMS>>>({odd}, {even}, status, n)
// hone: launch sweep<2, Joined, Joined><<<TILES, BLOCK, 8 * BLOCK * ITEMS>>>({even}, {odd}, status, n)
// hone: launch sweep<3, Apart<unsigned>, Joined><<<TILES, BLOCK, 8 * BLOCK * ITEMS>>>({sorted_keys, sorted_values}, {even}, status, n)
#include <hone/pack.cuh>
#include <hone/reduce.cuh>

constexpr int kDigits = 256, kPasses = 4, kWarps = BLOCK / 32, kTile = BLOCK * ITEMS;

// A tile posts, for each digit, its own count and later where its run ends. The mark shares a word with the number, so
// that they need no fence.
constexpr unsigned kIsCount = 1U << 30, kIsEnd = 1U << 31, kNumber = kIsCount - 1;

struct alignas(8) Pair {
  unsigned key, value;
};

struct Joined {
  Pair* pairs;

  __device__ Pair get(int i) const { return pairs[i]; }
  __device__ void set(int i, Pair pair) const { pairs[i] = pair; }
};

template <class Word>
struct Apart {
  Word *keys, *values;

  __device__ Pair get(int i) const { return {keys[i], values[i]}; }
  __device__ void set(int i, Pair pair) const { keys[i] = pair.key, values[i] = pair.value; }
};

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

// The lanes with this digit. Eight ballots are faster than `match`.
__device__ unsigned peers_of(unsigned digit) {
  unsigned peers = ~0U;
#pragma unroll
  for (int bit = 1; bit < kDigits; bit *= 2) {
    unsigned alike;  // In C++ the compiler tests the bit twice, and a step takes six instructions and not three.
    asm volatile(
        "{ .reg .pred set; and.b32 %0, %1, %2; setp.ne.u32 set, %0, 0; "
        "vote.sync.ballot.b32 %0, set, -1; @!set not.b32 %0, %0; }"
        : "=r"(alike)
        : "r"(digit), "r"(bit));
    peers &= alike;
  }
  return peers;
}

// The lanes with one digit take the next places of its run, in their order.
__device__ int take_place(unsigned digit, int (&next)[kDigits]) {
  const unsigned own = 1U << threadIdx.x % 32, peers = peers_of(digit);
  const int place = next[digit] + __popc(peers & (own - 1));
  __syncwarp();
  if (peers / 2 < own) next[digit] = place + 1;
  __syncwarp();
  return place;
}

// Where a digit's run of this tile starts. Tiles are drawn in order, so each earlier one is running or done. Dozens
// post within the time of one read, so several posts are read at once.
__device__ int look_back(const volatile unsigned* posts, int tile) {
  constexpr int kAtOnce = 4;
  for (int start = 0, row = tile;; row -= kAtOnce) {
    unsigned seen[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) seen[i] = posts[max(row - i, 0) * kDigits];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      while (seen[i] == 0) seen[i] = posts[(row - i) * kDigits];
      start += seen[i] & kNumber;
      if (seen[i] & kIsEnd) return start;
    }
  }
}

template <int kPass, class To, class From>
__global__ void __launch_bounds__(BLOCK, 2) sweep(To to, From from, unsigned* status, int n) {
  extern __shared__ Pair sorted[];
  __shared__ int of_warp[kWarps][kDigits], shifts[kDigits], drawn;
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  if (threadIdx.x == 0) drawn = atomicAdd(posts_of(status, kPasses, gridDim.x) + kPass, 1);
  for (int digit = lane; digit < kDigits; digit += 32) of_warp[warp][digit] = 0;
  __syncthreads();

  // Past the end, the largest key fills the tile. It sorts last, and is never written.
  const int tile = drawn, first = tile * kTile + warp * 32 * ITEMS + lane, length = n - tile * kTile;
  Pair items[ITEMS];
#pragma unroll
  for (int i = 0; i < ITEMS; ++i) items[i] = first + 32 * i < n ? from.get(first + 32 * i) : Pair{~0U};
#pragma unroll
  for (const Pair item : items) atomicAdd(&of_warp[warp][digit_of(item.key, kPass)], 1);
  __syncthreads();

  // Thread d looks after digit d. It posts the count before the tile is sorted, so later tiles seldom wait.
  const bool has_digit = threadIdx.x < kDigits;
  volatile unsigned *posts = posts_of(status, kPass, gridDim.x) + threadIdx.x, *post = posts + (tile + 1) * kDigits;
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
  for (const Pair item : items) sorted[take_place(digit_of(item.key, kPass), of_warp[warp])] = item;
  if (has_digit) {
    const int start = look_back(posts, tile);
    *post = (start + count) | kIsEnd;
    shifts[threadIdx.x] = start - start_in_tile;
  }
  __syncthreads();

#pragma unroll
  for (int i = 0, at = threadIdx.x; i < ITEMS; ++i, at += BLOCK) {
    const Pair pair = sorted[at];
    const int place = shifts[digit_of(pair.key, kPass)] + at;
    if (at < length) to.set(place, pair);
  }
}
