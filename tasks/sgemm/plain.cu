// One thread per element of c, reading its row of a and its column of b straight from global memory.
//
// hone: launch sgemm<<<dim3(cdiv(n, 16), cdiv(m, 16)), dim3(16, 16)>>>(c, a, b, m, n, k)
__global__ void sgemm(float* c, const float* a, const float* b, int m, int n, int k) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (int p = 0; p < k; ++p) sum += a[row * k + p] * b[p * n + col];
  c[row * n + col] = sum;
}
