// Lets a few hot spots spread over two plates, and prints what is left of them. docs/existing-code.md speeds it up.
#include <chrono>
#include <cstdio>
#include <vector>

__global__ void diffuse(float* next, const float* now, int rows, int cols, float rate) {
  const int col = blockIdx.x * blockDim.x + threadIdx.x;
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= rows || col >= cols) return;
  const float here = now[row * cols + col];
  const float up = now[max(row - 1, 0) * cols + col];
  const float down = now[min(row + 1, rows - 1) * cols + col];
  const float left = now[row * cols + max(col - 1, 0)];
  const float right = now[row * cols + min(col + 1, cols - 1)];
  next[row * cols + col] = here + rate * (up + down + left + right - 4 * here);
}

__global__ void cool(float* plate, int count, float factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) plate[i] *= factor;
}

static void simulate(int rows, int cols, int steps) {
  std::vector<float> plate(rows * cols, 20);
  for (size_t i = 0; i < plate.size(); i += 100003) plate[i] = 900;
  const size_t bytes = plate.size() * sizeof(float);
  float* now = nullptr;
  float* next = nullptr;
  cudaMalloc(&now, bytes);
  cudaMalloc(&next, bytes);
  cudaMemcpy(now, plate.data(), bytes, cudaMemcpyHostToDevice);

  const auto start = std::chrono::steady_clock::now();
  for (int step = 0; step < steps; ++step) {
    diffuse<<<dim3((cols + 7) / 8, (rows + 7) / 8), dim3(8, 8)>>>(next, now, rows, cols, 0.2f);
    std::swap(now, next);
    if (step % 50 == 0) cool<<<(rows * cols + 255) / 256, 256>>>(now, rows * cols, 0.99f);
  }
  cudaDeviceSynchronize();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;

  cudaMemcpy(plate.data(), now, bytes, cudaMemcpyDeviceToHost);
  double heat = 0;
  for (const float value : plate) heat += value;
  std::printf("%d x %d: heat %.6f after %.1f ms\n", rows, cols, heat, time.count());
  cudaFree(now);
  cudaFree(next);
}

int main() {
  simulate(4096, 6000, 500);
  simulate(1500, 2048, 500);
}
