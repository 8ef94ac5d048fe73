// One thread for each key.
#include "filter.hpp"

template <class Slots>
__global__ void insert(Filter<Slots> filter, int* lost, const Key* keys, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count && !filter.insert(keys[i])) atomicAdd(lost, 1);
}

template <class Slots>
__global__ void erase(Filter<Slots> filter, const Key* keys, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) filter.erase(keys[i]);
}

template <class Slots>
__global__ void query(Filter<Slots> filter, bool* found, const Key* keys, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) found[i] = filter.contains(keys[i]);
}
