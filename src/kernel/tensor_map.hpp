// The `map` line: a tensor as the Tensor Memory Accelerator (TMA) of Hopper and later GPUs sees it.
#pragma once

#include "interface/argument.hpp"

namespace hone {

/// `a_tiles = a[m, k] in tiles of [BM, 64]`.
struct TensorMap {
  std::string name;
  Argument tensor;
  /// The tensor's own, unless the line gives others.
  std::vector<Expression> extents;
  /// Of the last dimensions. A tile has one index of each earlier one.
  std::vector<Expression> tile;
  Location where;
};

/// A map's sizes at one shape, the outermost first.
struct Tiling {
  Type type = Type::u8;
  std::vector<std::int64_t> extents;
  /// As many as the extents.
  std::vector<std::int64_t> tile;

  /// The span within which the 16-byte pieces of a tile's rows are permuted in shared memory, or 0.
  int swizzle_bytes() const;
};

/// `buffers` are the task's tensors and the scratch that the kernel has declared so far.
TensorMap parse_tensor_map(Scanner& in, const std::vector<Argument>& buffers);

/// Throws `BadInput` for sizes that TMA does not take, or that reach past the tensor.
Tiling tiling_of(const TensorMap& map, const Scope& scope);

}  // namespace hone
