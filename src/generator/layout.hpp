// How a fusion's accesses lie in memory, which decides its schedule.
#pragma once

#include "formula/polynomial.hpp"
#include "generator/fusion.hpp"

namespace hone {

/// For each product of indices in an offset, the sizes that multiply it.
std::map<Monomial, Polynomial> strides_in(const Polynomial& offset);

/// The accesses that meet a new element at every row and column. They make the fusion's traffic.
Terms streamed_accesses(const Fusion& fusion);

/// Whether neighbouring rows lie side by side in memory, and a row's own elements do not.
bool runs_down_columns(const Fusion& fusion);

/// Reads whose neighbouring elements belong to another index than the last, which is that of the writes.
struct Transposition {
  Term index;
  Terms reads;
};

std::optional<Transposition> transposition_in(const Fusion& fusion);

/// Whether it reads around each element, as a stencil, a pooling or a convolution does.
bool has_windows(const Fusion& fusion);

/// Where no subscript leaves its tensor, a fusion needs no clamps and none of the conditions that go with them.
struct Interior {
  Fusion fusion;
  /// It is where none of these is negative.
  std::vector<Polynomial> margins;
};

/// For the subscripts that are linear in one of `indices`.
Interior interior_of(const Fusion& fusion, const Terms& indices);

/// Where a condition divides the last column index at some size, the reads on each side lose their clamps. They are at
/// `condition ? offset : 0` instead, which a whole vector can be.
Fusion with_guarded_reads(Fusion fusion);

inline constexpr int kVectorBytes = 16;

/// The sizes that must be multiples of `width` for `offset` to be one at all indices. Nothing if it cannot be.
std::optional<Terms> multiples_for(const Polynomial& offset, int width);

/// Without those that follow from another.
Terms fewest_multiples(const Terms& multiples);

/// What a thread can move as vectors along the last column index.
struct VectorPlan {
  int width = 1;
  Terms accesses;
  /// Vectors are aligned if all these sizes are multiples of the width. Otherwise elements must go one by one.
  Terms multiples;
  /// Or else all accesses are equally far from alignment, as this offset of a row's first column is. The elements
  /// before the first aligned one and after the last whole vector then go one by one.
  std::optional<Term> ragged_start;
};

VectorPlan plan_vectors(const Fusion& fusion, bool allows_ragged);

/// The same along the last row index, with at most so many elements to a vector.
VectorPlan plan_vectors_across_rows(const Fusion& fusion, int most);

}  // namespace hone
