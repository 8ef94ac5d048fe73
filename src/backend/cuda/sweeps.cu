// A kernel for each of the judge's sweeps. Threads stride over the items with a tally each; warps merge theirs and
// add them to the total. This text follows those of number.hpp and backend/sweeps.
using namespace hone;

__device__ Tally from_lane(const Tally& own, int distance) {
  struct Words {
    Bits at[sizeof(Tally) / sizeof(Bits)];
  } words = same_bits<Words>(own);
  for (Bits& word : words.at) word = __shfl_xor_sync(~0u, word, distance);
  return same_bits<Tally>(words);
}

// Doubles that are not negative are ordered like their bits.
__device__ void raise_to(double* peak, double value) {
  if (value != 0) atomicMax(reinterpret_cast<Bits*>(peak), same_bits<Bits>(value));
}

__device__ void add_to_total(const Tally& tally, Tally* total) {
  if (tally.count != 0) {
    atomicAdd(&total->count, tally.count);
    atomicMin(&total->first, tally.first);
    atomicMax(&total->last, tally.last);
    atomicMin(&total->first_column, tally.first_column);
    atomicMax(&total->last_column, tally.last_column);
  }
  if (tally.unwritten != 0) atomicAdd(&total->unwritten, tally.unwritten);
  if (tally.not_finite != 0) atomicAdd(&total->not_finite, tally.not_finite);
  if (tally.not_numbers != 0) atomicAdd(&total->not_numbers, tally.not_numbers);
  if (tally.digest != 0) atomicAdd(&total->digest, tally.digest);
  if (tally.sum != 0) atomicAdd(&total->sum, tally.sum);
  if (tally.squares != 0) atomicAdd(&total->squares, tally.squares);
  if (tally.error_squares != 0) atomicAdd(&total->error_squares, tally.error_squares);
  raise_to(&total->peak, tally.peak);
  raise_to(&total->peak_relative, tally.peak_relative);
  raise_to(&total->peak_of_allowed, tally.peak_of_allowed);
}

template <class Work>
concept InTeams = Work::kInTeams;

template <class Work>
__global__ void sweep(const Work work, Bits items, Tally* total) {
  constexpr Bits kThreadsEach = InTeams<Work> ? Team::kSize : 1;
  Tally tally;
#pragma unroll 1
  for (Bits i = Bits{blockIdx.x} * blockDim.x + threadIdx.x; i < items * kThreadsEach;
       i += Bits{gridDim.x} * blockDim.x)
    work(i / kThreadsEach, tally);
  if constexpr (Work::kTallies) {
#pragma unroll 1
    for (int distance = 16; distance > 0; distance /= 2) tally.merge(from_lane(tally, distance));
    if (threadIdx.x % 32 == 0) add_to_total(tally, total);
  }
}
