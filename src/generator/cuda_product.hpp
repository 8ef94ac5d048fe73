// The schedules for matrix products and convolutions on the tensor cores. include/hone/product.cuh does the multiplying.
#pragma once

#include "generator/kernel_file.hpp"
#include "generator/product.hpp"

namespace hone {

enum class ProductSchedule {
  /// Both operands lie in panels, which TMA loads. It needs Hopper.
  packed,
  /// The larger operand is computed into registers, as an implicit GEMM.
  gathered,
};

/// Whether the device has tensor cores for the formula's type.
bool has_tensor_cores(const KernelFile& file);

/// One that holds the operands exactly, or to which the task's precision lets them be rounded.
std::optional<Type> sixteen_bit_type(const Product& product, const std::string& precision);

/// Those that are worth trying at the target, the likeliest first; or all that the device has.
std::vector<ProductSchedule> schedules_for(const KernelFile& file, const Product& product, bool ignores_sizes);

/// The fusion must have a `Product`. Where its tiles are too few for the device, or with `must_split`, the depth is cut
/// into parts, and the fusion that is left to merge them is returned.
std::optional<Fusion> write_cuda_product(KernelFile& file, const Fusion& fusion, ProductSchedule schedule,
                                         bool must_split);

}  // namespace hone
