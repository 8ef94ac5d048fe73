// Element-wise work in which a thread takes a vector of neighbouring results. Each of its reads may lie in a window, skip or
// repeat elements, or run backwards, and is taken from the aligned vector that holds it.
#pragma once

#include "generator/kernel_file.hpp"

namespace hone {

/// The element `places` on from `start`, which is aligned where the last index is that of a thread's first lane.
struct VectorRead {
  Term read;
  Term start;
  /// It depends only on the lane and on indices that are unrolled.
  Term places;
  /// Its vectors are so many times narrower than those of the results.
  int narrowing = 1;
  /// For a subscript that is clamped: the offset of its row, from which `start` then counts, and the row's length.
  std::optional<std::pair<Term, Term>> row;
};

struct VectorReads {
  int width = 1;
  /// Counts the results of a vector.
  Term lane;
  std::vector<VectorRead> reads;
  /// All is aligned if these sizes are multiples of the width, as they are at the target.
  Terms multiples;

  /// Whether a read's elements do not simply follow the lanes.
  bool rearranges() const;

  /// A value in one lane of the vector that starts where `column` is `left`. `macro` is the width, or 1 at other sizes.
  Term in_lane(const Term& value, const Term& column, const Term& left, const Term& macro) const;
};

/// Its width is 1 if there is nothing to gain.
VectorReads plan_vector_reads(const KernelFile& file, const Fusion& fusion);

/// Merges a last index that is narrower than a vector, as that of interleaved values is, with those before it.
Fusion with_wide_last_index(Fusion fusion);

}  // namespace hone
