// One block per row streams it once, and keeps only two maxima for each of BLOCK * GROUPS groups of packs. The kth
// largest of the threads' maxima is a bar that few packs reach. Those are read again, and what clears it is ranked.
//
// hone: tune BLOCK = 256, 512
// hone: tune GROUPS = 6, 4, 8
// hone: define SMALL = rows * cols * sizeof(T) < 320 << 20
// hone: launch top_k<<<rows, BLOCK>>>(values, indices, x, cols, k)
#include <hone/pack.cuh>

using hone::T;
using Pack = hone::Pack<T>;

// Streaming loads need not wait for other data to be written out of L2, but are slower in the long run.
constexpr hone::Cache kLoads = SMALL ? hone::Cache::streaming : hone::Cache::normal;

constexpr int kGroups = BLOCK * GROUPS;  // In each turn, a group gets one of as many packs.
constexpr int kRoom = 1024;
static_assert(BLOCK >= 256 && kRoom > 256, "`k` can be 256");

struct alignas(8) Entry {
  float value;
  int col;
};

__device__ bool beats(Entry a, Entry b) { return a.value > b.value || (a.value == b.value && a.col < b.col); }

// A list in shared memory. What finds no room is only counted.
template <class Item, int kCapacity>
struct List {
  Item items[kCapacity];
  int count;

  __device__ void add(Item item) {
    if (const int place = atomicAdd(&count, 1); place < kCapacity) items[place] = item;
  }
};

// The maxima of a group's best two packs, and the turn that brought the best.
struct Leaders {
  float first = -INFINITY, second = -INFINITY;
  int turn = 0;

  __device__ void add(float maximum, int now) {
    if (maximum > first) turn = now;
    second = fmaxf(second, fminf(first, maximum));
    first = fmaxf(first, maximum);
  }
};

// A group to read again: the pack of one turn, or all.
struct alignas(4) Revisit {
  static constexpr short kAll = -1;
  short group, turn;
};

__device__ float max_of(Pack pack) {
  float largest = pack[0];
#pragma unroll
  for (int i = 1; i < Pack::kSize; ++i) largest = fmaxf(largest, pack[i]);
  return largest;
}

// A value that at least k threads' values reach, and hardly more. One warp finds its upper 20 bits, one by one.
__device__ float bar_for(float value, int k) {
  __shared__ unsigned keys[BLOCK];
  __shared__ unsigned bar;
  constexpr unsigned kSign = 1u << 31;
  const unsigned bits = __float_as_uint(value);
  keys[threadIdx.x] = bits & kSign ? ~bits : bits | kSign;  // These are in the order of the values.
  __syncthreads();
  if (threadIdx.x < 32) {
    unsigned mine[BLOCK / 32], found = 0;
#pragma unroll
    for (int i = 0; i < BLOCK / 32; ++i) mine[i] = keys[32 * i + threadIdx.x];
    for (unsigned bit = kSign; bit >= 1 << 12; bit /= 2) {
      int reaching = 0;
#pragma unroll
      for (unsigned key : mine) reaching += __popc(__ballot_sync(~0u, key >= (found | bit)));
      if (reaching >= k) found |= bit;
    }
    if (threadIdx.x == 0) bar = max(found, ~__float_as_uint(-INFINITY));
  }
  __syncthreads();
  return __uint_as_float(bar & kSign ? bar ^ kSign : ~bar);
}

// Calls visit(place, entry) for the best k entries.
template <class Visit>
__device__ void rank(const Entry* entries, int count, int k, Visit visit) {
  for (int i = threadIdx.x; i < count; i += BLOCK) {
    const Entry entry = entries[i];
    int place = 0;
    for (int other = 0; other < count; ++other) place += beats(entries[other], entry);
    if (place < k) visit(place, entry);
  }
}

// Without the second bound, the compiler would save registers by loading one pack at a time.
__global__ void __launch_bounds__(BLOCK, 65536 / (BLOCK * (7 * GROUPS + 12)))
    top_k(T* __restrict__ values, int* __restrict__ indices, const T* __restrict__ x, int cols, int k) {
  __shared__ List<Revisit, kGroups> revisits;
  __shared__ List<Entry, kRoom> finalists;
  __shared__ Entry raised;
  const size_t row = blockIdx.x;
  const int thread = threadIdx.x;
  x += row * cols;
  const hone::Split<T> split(x, cols);
  if (thread == 0) revisits.count = finalists.count = 0;

  const int loose_col = split.loose_column(thread);
  const float loose = loose_col < cols ? float(x[loose_col]) : -INFINITY;
  const int turns = (split.packs + kGroups - 1) / kGroups;
  Leaders leaders[GROUPS];
#pragma unroll 1
  for (int turn = 0; turn < turns; ++turn) {
    Pack packs[GROUPS];
#pragma unroll
    for (int g = 0; g < GROUPS; ++g) {
      packs[g] = Pack::filled(-INFINITY);
      const int p = turn * kGroups + g * BLOCK + thread;
      if (p < split.packs) packs[g] = hone::load<kLoads>(x + split.column(p));
    }
#pragma unroll
    for (int g = 0; g < GROUPS; ++g) leaders[g].add(max_of(packs[g]), turn);
  }

  float largest = loose;
#pragma unroll
  for (const Leaders& group : leaders) largest = fmaxf(largest, group.first);
  Entry bar = {bar_for(largest, k), cols};
#pragma unroll
  for (int g = 0; g < GROUPS; ++g) {
    const auto [first, second, turn] = leaders[g];
    if (first >= bar.value)
      revisits.add({short(g * BLOCK + thread), second >= bar.value ? Revisit::kAll : short(turn)});
  }
  __syncthreads();

  // If too many clear the bar, as with many equal values, the kth best of those that found room becomes the bar.
  const auto offer = [&](Entry entry) {
    entry.value = fmaxf(entry.value, -INFINITY);  // NaN ranks last.
    if (!beats(bar, entry)) finalists.add(entry);
  };
  while (true) {
    if (loose_col < cols) offer({loose, loose_col});
#pragma unroll 1
    for (int i = thread; i < turns * revisits.count; i += BLOCK) {
      const auto [group, only_turn] = revisits.items[i % revisits.count];
      const int nth = i / revisits.count, p = (only_turn == Revisit::kAll ? nth : only_turn) * kGroups + group;
      if (p >= split.packs || (only_turn != Revisit::kAll && nth > 0)) continue;
      const Pack pack = hone::load(x + split.column(p));
#pragma unroll
      for (int e = 0; e < Pack::kSize; ++e) offer({pack[e], split.column(p) + e});
    }
    __syncthreads();
    if (finalists.count <= kRoom) break;
    rank(finalists.items, kRoom, k, [&](int place, Entry entry) {
      if (place == k - 1) raised = entry;
    });
    __syncthreads();
    bar = raised;
    if (thread == 0) finalists.count = 0;
    __syncthreads();
  }

  rank(finalists.items, finalists.count, k, [&](int place, Entry entry) {
    values[row * k + place] = entry.value > -INFINITY ? T(entry.value) : x[entry.col];
    indices[row * k + place] = entry.col;
  });
}
