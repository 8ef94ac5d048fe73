#include "backend/cuda/tensor_map.hpp"

namespace hone {
namespace {

/// A copy needs only the elements' size, and a store that adds needs their type.
CUtensorMapDataType map_type(Type type) {
  if (type == Type::bf16) return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  if (type == Type::f16) return CU_TENSOR_MAP_DATA_TYPE_FLOAT16;
  if (type == Type::f32) return CU_TENSOR_MAP_DATA_TYPE_FLOAT32;
  const int element_bytes = size_of(type);
  if (element_bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  if (element_bytes == 2) return CU_TENSOR_MAP_DATA_TYPE_UINT16;
  return element_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

CUtensorMapSwizzle map_swizzle(int bytes) {
  if (bytes == 32) return CU_TENSOR_MAP_SWIZZLE_32B;
  if (bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

}  // namespace

CUresult encode_tensor_map(CUtensorMap& map, void* address, const Tiling& tiling) {
  // The driver counts from the innermost dimension, and wants the strides of all the others.
  const std::vector<cuuint64_t> extents(tiling.extents.rbegin(), tiling.extents.rend());
  const std::vector<cuuint32_t> tile(tiling.tile.rbegin(), tiling.tile.rend()), steps(tile.size(), 1);
  std::vector<cuuint64_t> strides(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i)
    strides[i] = extents[i] * (i == 0 ? size_of(tiling.type) : strides[i - 1]);
  return driver().cuTensorMapEncodeTiled(&map, map_type(tiling.type), extents.size(), address, extents.data(),
                                         strides.data(), tile.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                                         map_swizzle(tiling.swizzle_bytes()), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
}

}  // namespace hone
