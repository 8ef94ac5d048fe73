// The epilogue of include/hone/tile/overlapped_gemm.cuh, which moves vectors of neighbouring columns.
#pragma once

#include "generator/cuda_lines.hpp"
#include "generator/layout.hpp"

namespace hone {

class VectorEpilogue {
 public:
  /// Nothing if the `sum` may not be rounded to 16 bits, or if at the target some write is no aligned vector. The `lines`
  /// of the indices are the product's columns.
  static std::optional<VectorEpilogue> plan(const KernelFile& file, const std::vector<TensorWrite>& writes,
                                            const Term& sum, const LineIndices& indices);

  /// Adds the macros, and returns the library's template arguments from the sums' type on.
  std::string add_arguments(KernelFile& file, double depth);

  /// Declares the function, and returns its name.
  std::string declare_in(CodeBlock& body) const;

 private:
  Terms vector_reads() const;

  Fusion work_;
  Term sum_;
  Type type_ = Type::bf16;
  Terms layers_;
  Terms rows_;
  Terms columns_;
  VectorPlan vectors_;
  std::string width_;
};

}  // namespace hone
