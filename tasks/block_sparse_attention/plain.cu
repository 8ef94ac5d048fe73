// A thread for each query, which takes its keys one by one against a running maximum.
//
// hone: define DIM = dim
// hone: launch attend<<<dim3(cdiv(seq, 128), heads, batch), 128>>>(y, q, k, v, counts, lists, seq, scale)
#include <cuda_bf16.h>

using bf16 = __nv_bfloat16;

__global__ void attend(bf16* y, const bf16* q, const bf16* k, const bf16* v, const int* counts, const int* lists,
                       int seq, float scale) {
  const long first = long{blockIdx.z * gridDim.y + blockIdx.y} * seq, row = first + 128 * blockIdx.x + threadIdx.x;
  const long list = blockIdx.y * gridDim.x + blockIdx.x;
  if (row >= first + seq) return;
  float sums[DIM] = {}, total = 0, largest = -INFINITY;
  for (int i = 0; i < counts[list]; ++i) {
    const int begin = 128 * lists[list * gridDim.x + i];
    for (long key = first + begin; key < first + min(begin + 128, seq); ++key) {
      float dot = 0;
      for (int d = 0; d < DIM; ++d) dot += float(q[row * DIM + d]) * float(k[key * DIM + d]);
      const float larger = fmaxf(largest, dot);
      const float shrink = expf((largest - larger) * scale), weight = expf((dot - larger) * scale);
      for (int d = 0; d < DIM; ++d) sums[d] = sums[d] * shrink + weight * float(v[key * DIM + d]);
      total = total * shrink + weight;
      largest = larger;
    }
  }
  for (int d = 0; d < DIM; ++d) y[row * DIM + d] = total == 0 ? 0 : sums[d] / total;
}
