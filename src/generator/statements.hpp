// The statements that all schedules write alike.
#pragma once

#include "formula/code.hpp"
#include "generator/fusion.hpp"

namespace hone {

/// Defines those of `indices` on which `terms` depend, from their row-major offset `flat`.
void define_indices(CodeBlock& block, const Terms& indices, const Term& flat, const Terms& terms);

/// Declares the parameter of a lambda that counts `indices`, and defines them. Returns it with its type.
std::string declare_parameter(CodeBlock& block, const std::string& stem, const Terms& indices, const Terms& terms);

/// `tensor[offset] = value;` for each. All values are computed before the first is stored.
void write_elements(CodeBlock& block, const std::vector<TensorWrite>& writes);

/// Adds a block as the body of an unrolled loop over the lanes of a vector, for CUDA.
void nest_lanes(CodeBlock& outer, CodeBlock& lanes, const Term& lane, const std::string& width);

/// Declares the result of a reduction, whose running state is called `state`.
void declare_result(CodeBlock& block, const RowReduction& reduction, const std::string& state);

Terms terms_of(const std::vector<RowReduction>& reductions);
Terms terms_of(const std::vector<TensorWrite>& writes);

/// `math::Add{}` and so on.
std::string function_object_of(const std::string& reducer);

}  // namespace hone
