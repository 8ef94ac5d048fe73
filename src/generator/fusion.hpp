// The work of one launch, or of one parallel loop on a CPU.
#pragma once

#include "formula/functions.hpp"

namespace hone {

/// Combines `value` over a row's columns. From then on `result` stands for the outcome.
struct RowReduction {
  Term result;
  std::string reducer;
  Term value;
  /// For a reducer that gives a position: that of `value`, and what stands for the value that it chose.
  Term position;
  Term chosen_value;
  /// For a maximum: what stands for the sum of `exp(value - result)`, if that is found with it.
  std::optional<Term> exp_sum;
};

/// At each column, `result` is `value` combined over the columns so far.
struct RowScan {
  Term result;
  std::string reducer;
  Term value;
  bool is_reversed = false;

  const Reducer& kind() const { return *find_named(reducers(), reducer); }
  Term identity() const { return kind().identity(value->kind); }
};

/// The chunks of a scan tell each other their totals, through the scratch tensor `posts`.
struct LookBack {
  std::string posts;
  /// Stands for what the earlier chunks combine to.
  Term before;
};

struct TensorWrite {
  std::string tensor;
  Type type = Type::f32;
  Term offset;
  Term value;
  /// It is made once for each row, and not at each column.
  bool is_per_row = false;
  /// The value is added to the element, which starts at zero and belongs to the row's team.
  bool is_summed = false;
  /// The epilogue of a product that scatters makes it only where this holds.
  std::optional<Term> condition;
};

/// A product whose epilogue reduces runs of its results. Those writes are `is_per_row`, and read the tensor `kTensor`.
struct ProductRuns {
  static constexpr const char* kTensor = "sums#run";

  Term sum;
  /// The one of the fusion's columns that goes along a run.
  Term index;
};

/// Rows are independent of each other. Each is passed over for its reductions, and once more for its writes. Work
/// without a reduction or a scan has only columns. Every tensor is read at one subscript, its offset.
struct Fusion {
  Terms rows;
  Terms columns;
  std::vector<RowReduction> reductions;
  std::optional<RowScan> scan;
  std::vector<TensorWrite> writes;

  /// If rows are split, this one of `rows` counts their chunks, and a row has only the columns of one chunk.
  std::optional<Term> chunk;
  Term chunk_size;
  /// With it, the only reduction is the chunk's total.
  std::optional<LookBack> look_back;

  /// If it also sums down its columns, a few teams of threads take all the rows in turn. This index counts them.
  std::optional<Term> team;

  std::optional<ProductRuns> runs;

  bool is_pointwise() const { return reductions.empty() && !scan; }
  bool scatters() const;
  Term row_count() const;
  Term column_count() const;
  Term team_count() const { return team ? team->extent() : row_count(); }

  /// Every term that it computes.
  Terms terms() const;
  void transform(const std::function<Term(const Term&)>& change);

  /// Its reductions, in groups that each need only the results of earlier groups.
  std::vector<std::vector<RowReduction>> passes() const;
  std::vector<TensorWrite> writes_of(bool per_row) const;

  /// The tensors that it changes.
  Strings written() const;

  /// The elements that it reads and writes at each column, outside any serial reduction.
  Terms accesses() const;
};

/// Finds each sum of `exp(x - max(x))` together with the maximum, which saves a pass.
Fusion with_running_exps(Fusion fusion);

/// How far apart the elements of a tensor lie for neighbouring values of an index, if that is the same everywhere.
std::optional<Term> stride_of(const Term& offset, const Term& index);

/// Splits in two each index that `terms` divide by a factor of its extent, so that no such division is left.
/// `replace(index, value)` must change the terms.
Terms split_indices(Terms indices, const std::function<Terms()>& terms,
                    const std::function<void(const Term&, const Term&)>& replace);

/// The same for the rows and columns of a fusion. Each takes the name of one of `originals` that has its extent.
Fusion with_split_indices(Fusion fusion, const Terms& originals);

}  // namespace hone
