// f32 on the tensor cores, at the accuracy of f32. Each row of a and each column of b is scaled into the range of f16,
// and each number is split into a high part and a low one. Three products of the parts then stand for one of the numbers.
//
// hone: arch sm_90a
// hone: tune BN = 128, 192
// hone: tune CLUSTER = 2, 1
// hone: tune BAND = 16, 8
// hone: scratch u64 a_ranges[m]
// hone: scratch u64 b_ranges[n]
// hone: scratch f16 a_panels[1, m, 64 * cdiv(k, 32)]
// hone: scratch f16 b_panels[1, n, 64 * cdiv(k, 32)]
// hone: map a_map = a_panels in tiles of [128, 64]
// hone: map b_map = b_panels in tiles of [BN / CLUSTER, 64]
// hone: zero a_ranges
// hone: zero b_ranges
// hone: launch measure<<<16 * SM_COUNT, 256>>>(a_ranges, b_ranges, a, b, m, n, k)
// hone: launch split<<<16 * SM_COUNT, 256>>>(a_panels, b_panels, a_ranges, b_ranges, a, b, m, n, k)
// hone: launch sgemm<<<SM_COUNT / CLUSTER * CLUSTER, 384, 227 << 10>>>(c, a_map, b_map, a_ranges, b_ranges, a, b, m, n, k)
#include <hone/product.cuh>

using namespace hone::tile;

__device__ auto rows_of(const float* a, int m, int k) {
  return operand<Fastest::col>(1, m, k, [=](int, int row) { return [=](int depth) { return a[row * k + depth]; }; });
}

__device__ auto columns_of(const float* b, int n, int k) {
  return operand<Fastest::row>(1, n, k, [=](int, int col) { return [=](int depth) { return b[depth * n + col]; }; });
}

__global__ void __launch_bounds__(kPackingThreads, 4)
    measure(void* a_ranges, void* b_ranges, const float* __restrict__ a, const float* __restrict__ b, int m, int n,
            int k) {
  measure_rows(a_ranges, rows_of(a, m, k));
  measure_rows(b_ranges, columns_of(b, n, k));
}

__global__ void __launch_bounds__(kPackingThreads, 4)
    split(void* a_panels, void* b_panels, void* a_ranges, void* b_ranges, const float* __restrict__ a,
          const float* __restrict__ b, int m, int n, int k) {
  pack<Format::split_f16>(b_panels, columns_of(b, n, k), b_ranges);
  pack<Format::split_f16>(a_panels, rows_of(a, m, k), a_ranges);
}

__global__ void __launch_bounds__(384, 1) __cluster_dims__(CLUSTER)
    sgemm(float* __restrict__ c, const __grid_constant__ Map<128, 3> a_map,
          const __grid_constant__ Map<BN / CLUSTER, 3> b_map, const void* __restrict__ a_ranges,
          const void* __restrict__ b_ranges, const float* __restrict__ a, const float* __restrict__ b, int m, int n,
          int k) {
  const auto store = [=](int, int col) { return [=](int row, float sum) { c[row * n + col] = sum; }; };
  multiply_packed<BN, CLUSTER, BAND>(
      a_map, b_map,
      product<Format::split_f16, Fastest::col>(rows_of(a, m, k), columns_of(b, n, k), store, 1, a_ranges, b_ranges));
}
