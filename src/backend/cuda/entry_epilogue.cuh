// Stands behind every entry-form kernel. Each has its own copy of the CUDA runtime, which only it can ask for errors.
extern "C" const char* hone_last_error() {
  const cudaError_t hone_error = cudaGetLastError();
  const bool hone_refused = hone_error == cudaErrorInvalidConfiguration || hone_error == cudaErrorInvalidValue ||
                            hone_error == cudaErrorLaunchOutOfResources || hone_error == cudaErrorMemoryAllocation;
  return hone_refused ? cudaGetErrorString(hone_error) : nullptr;
}
