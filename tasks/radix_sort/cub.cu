// CUB's device-wide sort. It keeps a second copy of the pairs, and a kilobyte for each tile.
//
// hone: scratch u8 workspace[9 * n + 1048576]
// hone: entry run(sorted_keys, sorted_values, keys, values, n, workspace, 9 * n + 1048576, stream)
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>

extern "C" void run(unsigned* sorted_keys, unsigned* sorted_values, const unsigned* keys, const unsigned* values, int n,
                    void* workspace, size_t bytes, cudaStream_t stream) {
  const cudaError_t status =
      cub::DeviceRadixSort::SortPairs(workspace, bytes, keys, sorted_keys, values, sorted_values, n, 0, 32, stream);
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUB: %s\n", cudaGetErrorString(status));
  std::abort();
}
