// A matrix product as a call of cuBLAS or OpenBLAS. include/hone/blas.hpp makes the call.
#pragma once

#include "generator/kernel_file.hpp"
#include "generator/product.hpp"

namespace hone {

using PassWriter = std::function<void(const Fusion&)>;

/// A convolution does not, as each of its windows would be copied. Nor does a product that may be empty.
bool suits_vendor(const KernelFile& file, const Product& product);

/// The fusion must have a `Product` that suits. `write_pass` gets the element-wise work around the call: an operand
/// that does not lie in memory as a matrix, and the epilogue.
void write_vendor_product(KernelFile& file, const Fusion& fusion, const PassWriter& write_pass);

}  // namespace hone
