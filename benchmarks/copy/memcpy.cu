// The driver's own copy.
//
// hone: entry copy(y, x, 2 * rows * cols, stream)
void copy(void* y, const void* x, size_t bytes, cudaStream_t stream) {
  cudaMemcpyAsync(y, x, bytes, cudaMemcpyDeviceToDevice, stream);
}
