static thread_local cudaError_t job_cuda_error = cudaSuccess;

JOB_HELPER const char* job_failure() {
  return job_cuda_error != cudaSuccess ? cudaGetErrorString(job_cuda_error)
                                       : "a step of the kernel was given a number that it cannot take";
}

JOB_HELPER bool job_check(Job* job, cudaError_t error) {
  if (error != cudaSuccess && job->status == HONE_OK) {
    job_cuda_error = error;
    job->status = error == cudaErrorMemoryAllocation ? HONE_OUT_OF_MEMORY : HONE_FAILED;
    cudaGetLastError();  // It is reported here, and not by the caller's next launch.
  }
  return job_is_well(job);
}

JOB_HELPER cudaStream_t job_stream(const Job* job) { return static_cast<cudaStream_t>(job->stream); }

JOB_HELPER void job_find_device(Job* job, int64_t* device, int64_t* processors) {
  int index = 0;
  int count = 0;
  job_cuda_error = cudaSuccess;
  if (job_check(job, cudaGetDevice(&index)))
    job_check(job, cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, index));
  *device = index;
  *processors = count;
}

// Returns what `job_release` takes.
JOB_HELPER void* job_allocate(Job* job, size_t bytes) {
  void* memory = nullptr;
  job_check(job, cudaMallocAsync(&memory, bytes, job_stream(job)));
  job->workspace = static_cast<char*>(memory);
  return memory;
}

JOB_HELPER void job_release(Job* job, void* memory) { job_check(job, cudaFreeAsync(memory, job_stream(job))); }

JOB_HELPER void job_zero(Job* job, void* buffer, int64_t bytes) {
  if (job->running && job_is_well(job)) job_check(job, cudaMemsetAsync(buffer, 0, bytes, job_stream(job)));
}

JOB_HELPER void job_fill_constant(Job* job, const void* variable, const void* tensor, int64_t bytes) {
  if (!job_is_well(job)) return;
  if (job->running) {
    job_check(job, cudaMemcpyToSymbolAsync(variable, tensor, bytes, 0, cudaMemcpyDeviceToDevice, job_stream(job)));
  } else if (size_t room = 0; job_check(job, cudaGetSymbolSize(&room, variable))) {
    job_requires(job, static_cast<size_t>(bytes) <= room);
  }
}

JOB_HELPER bool job_forbid_capture(Job* job) {
  cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
  if (!job_is_well(job) || !job_check(job, cudaStreamIsCapturing(job_stream(job), &capture))) return false;
  if (capture != cudaStreamCaptureStatusNone) job->status = HONE_CANNOT_CAPTURE;
  return job_is_well(job);
}

// Waits for the device, around host code that may use any stream.
JOB_HELPER bool job_settle(Job* job) { return job_forbid_capture(job) && job_check(job, cudaDeviceSynchronize()); }

// Has the later work on one stream wait for the earlier work on another, around host code that uses the default stream.
JOB_HELPER void job_order(Job* job, cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  if (!job_forbid_capture(job) || earlier == later) return;
  if (!job_check(job, cudaEventCreateWithFlags(&event, cudaEventDisableTiming))) return;
  if (job_check(job, cudaEventRecord(event, earlier))) job_check(job, cudaStreamWaitEvent(later, event, 0));
  cudaEventDestroy(event);
}

// Loads a function, and lets it have that much dynamic shared memory. The allowance never shrinks.
JOB_HELPER void job_load(Job* job, const void* function, int shared_bytes) {
  if (shared_bytes == 0 && !job->preparing) return;
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  cudaFuncAttributes attributes{};
  if (job_check(job, cudaFuncGetAttributes(&attributes, function)) &&
      attributes.maxDynamicSharedSizeBytes < shared_bytes) {
    job_check(job, cudaFuncSetAttribute(function, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  }
  pthread_mutex_unlock(&mutex);
}

JOB_HELPER dim3 job_dim3(Job* job, int64_t x, int64_t y, int64_t z) {
  job_requires(job,
               job_min(x, job_min(y, z)) >= (job->has_zero_axis ? 0 : 1) && x <= INT32_MAX && job_max(y, z) <= 65535);
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

template <class... Parameters, class... Values>
static void job_launch(Job* job, void (*kernel)(Parameters...), dim3 grid, dim3 block, int64_t shared_bytes,
                       Values... values) {
  std::tuple<Parameters...> passed{job_pass<Parameters>(job, values)...};
  if (!job_requires(job, shared_bytes >= 0 && shared_bytes <= INT32_MAX) || !job_is_well(job)) return;
  const void* const function = reinterpret_cast<const void*>(kernel);
  if (!job->running) return job_load(job, function, static_cast<int>(shared_bytes));
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || block.x * block.y * block.z == 0) return;
  const auto launch = [&](auto&... each) {
    void* addresses[] = {static_cast<void*>(&each)..., nullptr};
    job_check(job, cudaLaunchKernel(function, grid, block, addresses, shared_bytes, job_stream(job)));
  };
  std::apply(launch, passed);
}
