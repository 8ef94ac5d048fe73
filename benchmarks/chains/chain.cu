// hone: tune PERCENT = 100
// hone: launch chain<<<n / 256, 256>>>(y, x, links * PERCENT / 100, one, zero)
extern "C" __global__ void chain(float* y, const float* x, int links, float one, float zero) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = x[i];
#pragma unroll 20
  for (int link = 0; link < links; ++link) value = value * one + zero;
  y[i] = 2 * value;
}
