// The driver's own function is asked of the runtime, so that nothing more needs linking.
JOB_HELPER decltype(&cuTensorMapEncodeTiled) job_find_map_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault, nullptr);
#else
  cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault, nullptr);
#endif
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

// Sizes come outermost first, and go to the driver innermost first.
template <int kRank>
static CUtensorMap job_map(Job* job, void* tensor, CUtensorMapDataType type, int element_bytes,
                           const int64_t (&extents)[kRank], const int64_t (&tile)[kRank]) {
  CUtensorMap map = {};
  if (!job->running || !job_is_well(job)) return map;
  cuuint64_t sizes[kRank], strides[kRank];
  cuuint32_t sides[kRank], steps[kRank];
  for (int i = 0; i < kRank; ++i) {
    sizes[i] = extents[kRank - 1 - i];
    strides[i] = sizes[i] * (i == 0 ? element_bytes : strides[i - 1]);
    sides[i] = tile[kRank - 1 - i];
    steps[i] = 1;
  }
  const int row_bytes = sides[0] * element_bytes;
  const CUtensorMapSwizzle swizzle = row_bytes == 32    ? CU_TENSOR_MAP_SWIZZLE_32B
                                     : row_bytes == 64  ? CU_TENSOR_MAP_SWIZZLE_64B
                                     : row_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B
                                                        : CU_TENSOR_MAP_SWIZZLE_NONE;
  static const auto encode = job_find_map_encoder();
  if (encode == nullptr ||
      encode(&map, type, kRank, tensor, sizes, strides, sides, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != 0) {
    job_check(job, cudaErrorInvalidValue);
  }
  return map;
}

template <class Parameter>
static Parameter job_pass(Job*, const CUtensorMap& map) {
  static_assert(sizeof(Parameter) == sizeof map);
  Parameter passed;
  memcpy(&passed, &map, sizeof map);
  return passed;
}
