// Cuts a formula's assignments into fusions.
#pragma once

#include "formula/formula.hpp"
#include "generator/fusion.hpp"
#include "generator/runs.hpp"

namespace hone {

/// A buffer that one fusion fills for a later one.
struct ScratchTensor {
  std::string name;
  Type type = Type::f32;
  Term count;
};

struct Cut {
  std::vector<Fusion> fusions;
  std::vector<ScratchTensor> scratch;
};

struct CutRules {
  /// f32 or f64.
  Type real = Type::f32;
  /// Whether an assignment may join the fusion of another.
  bool fuses = true;
  /// Whether a reduction may do so though it saves no read.
  bool joins_unrelated = false;
  /// Whether the pieces of a concatenation are computed apart.
  bool has_pieces = true;
  /// Whether each product starts a fusion of its own.
  bool isolates_products = false;
  /// Whether its epilogue may scatter.
  bool scatters = false;
  /// Whether the chunks of a scan may wait for each other, which saves two launches and a read.
  bool looks_back = false;
  std::vector<ReducedProduct> reduced_products;
  /// The sizes at the target.
  Scope sizes;
  /// For a reduction or a scan whose rows are to be split, the size of their chunks. It is asked once for each.
  std::function<std::optional<Term>(const Fusion&)> chunk_size;
  /// For a fusion that could also sum down its columns, how many teams should then take its rows.
  std::function<std::optional<Term>(const Fusion&)> team_count;
};

/// Greedily: each assignment joins the first fusion that has its rows, and saves it a read.
Cut cut_into_fusions(std::vector<Assignment> assignments, const Formula& formula, const CutRules& rules);

}  // namespace hone
