// The operands and the epilogue of a product on a GPU. Each is a function of a layer and a line of a matrix, which
// returns the function for the line's elements. So what depends on the line alone is computed once.
#pragma once

#include "generator/kernel_file.hpp"

namespace hone {

/// The indices of a stack of matrices.
struct LineIndices {
  Terms layers;
  Terms lines;
  Terms elements;

  Terms all() const;
};

/// Adds a function that returns an `Operand` of include/hone/tile/operand.cuh.
DeviceFunction add_operand(KernelFile& file, const std::string& stem, const Term& value, const LineIndices& indices);

/// Declares the function that makes `writes` from each `sum`, and returns its name.
std::string declare_epilogue(CodeBlock& body, const std::vector<TensorWrite>& writes, const Term& sum,
                             const LineIndices& indices);

/// The same for one that makes them from each of `ProductRuns`.
std::string declare_reduction(CodeBlock& body, const std::vector<TensorWrite>& writes, const LineIndices& indices);

/// The same for one that returns `score`, from each `dot`.
std::string declare_score(CodeBlock& body, const Term& score, const Term& dot, const LineIndices& indices);

/// The same for a function of a layer, and of a line if there are any. It returns `values`, as `pattern` spells their list.
std::string declare_for_line(CodeBlock& body, const std::string& stem, const std::string& pattern, const Terms& values,
                             const LineIndices& indices);

}  // namespace hone
