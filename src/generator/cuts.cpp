// While fusions are formed, each has one index for all its rows and one for all its columns. Assignments of different
// shapes can then share one, and dimensions that lie side by side in every tensor end up merged.
#include "generator/cuts.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/graph.hpp"
#include "generator/layout.hpp"
#include "generator/product.hpp"
#include "generator/split.hpp"

namespace hone {
namespace {

constexpr int kMostPieces = 8;

/// Fewer columns on one side of a condition are a border, and no piece of a concatenation.
constexpr double kNarrowestPiece = 8;

/// An assignment, or a piece of one, that reads and writes at offsets.
struct Statement {
  Terms indices;
  TensorWrite write;
  /// The indices of a reduction that threads share, or of a scan.
  Terms along;
  std::string reducer;
  std::optional<Scan> scan;

  void replace(const Terms& from, const Terms& to) {
    write.offset = simplified(substituted(write.offset, from, to));
    write.value = simplified(substituted(write.value, from, to));
    if (write.condition) write.condition = simplified(substituted(*write.condition, from, to));
  }
};

/// The index and the size at which a condition divides a statement in two, as a concatenation does.
std::optional<std::pair<Term, Term>> seam_of(const Statement& statement, const Scope& sizes) {
  for (const Term& part : parts_of({statement.write.value})) {
    if (!part.is(Operation::less) && !part.is(Operation::at_least)) continue;
    for (const Term& index : part[0]->kind == ValueKind::integer ? statement.indices : Terms()) {
      const Term seam = (Polynomial(part[1]) - part[0] + index).term();
      if (!seam.is_size() || !is_nonnegative(seam) || !is_nonnegative(Polynomial(index.extent()) - seam)) continue;
      if (std::min(value_at(seam, sizes), value_at(index.extent() - seam, sizes)) >= kNarrowestPiece)
        return {{index, seam}};
    }
  }
  return std::nullopt;
}

std::vector<Statement> pieces_of(const Statement& whole, const Scope& sizes) {
  std::vector<Statement> pieces = {whole};
  for (std::size_t i = 0; i < pieces.size() && pieces.size() < kMostPieces;) {
    const std::optional<std::pair<Term, Term>> seam = seam_of(pieces[i], sizes);
    if (!seam) {
      ++i;
      continue;
    }
    const auto& [index, place] = *seam;
    pieces.push_back(pieces[i]);
    for (const bool is_first : {true, false}) {
      Statement& piece = is_first ? pieces[i] : pieces.back();
      const Term own =
          index_variable(index->name + (is_first ? "#a" : "#b"), simplified(is_first ? place : index.extent() - place));
      piece.replace({index}, {is_first ? own : place + own});
      std::ranges::replace(piece.indices, index, own);
    }
  }
  return pieces;
}

class Cutter {
 public:
  Cutter(const Formula& formula, const CutRules& rules) : rules_(rules), extents_(formula.extents) {}

  void add(const Assignment& assignment, bool is_read, const Scatter* scatter) {
    declare(assignment);
    if (scatter != nullptr) return place(scattered(*scatter));
    Statement statement = statement_of(assignment);
    if (!statement.along.empty()) return place(statement);
    for (Statement& piece :
         is_read || !rules_.has_pieces ? std::vector{statement} : pieces_of(statement, rules_.sizes)) {
      piece.indices = split_indices(
          piece.indices, [&] { return Terms{piece.write.value}; },
          [&](const Term& index, const Term& value) { piece.replace({index}, {value}); });
      place(piece);
    }
  }

  void add_reduced(const ReducedProduct& reduced, const std::vector<Assignment>& assignments) {
    const Assignment& product = *find_named(assignments, reduced.name);
    declare(product);
    extents_[ProductRuns::kTensor] = {reduced.run.extent()};
    Statement element{.write = write_of(product)};
    element.replace(product.indices, reduced.subscripts);
    Fusion& fusion = growing_.emplace_back().fusion;
    fusion = {.columns = reduced.indices, .writes = {element.write}, .runs = {{element.write.value, reduced.run}}};
    std::map<std::string, Term> values;
    for (const std::string& name : reduced.lines) {
      Assignment line = *find_named(assignments, name);
      values[product.name] = element_of(ProductRuns::kTensor, Type::f32, indices_of(line.value));
      values[name] = line.value = rewritten(line.value, [&](const Term& part) {
        return part.is(Operation::subscript) && values.contains(part->name) ? values[part->name] : part;
      });
      declare(line);
      fusion.writes.push_back(write_of(line));
      fusion.writes.back().is_per_row = true;
    }
  }

  Cut finish() && {
    remove_unread_scratch();
    for (Growing& one : growing_) {
      if (one.fusion.runs) {
        cut_.fusions.push_back(one.fusion);
        continue;
      }
      if (one.product && one.fusion.writes.size() == 1 && one.fusion.writes[0].tensor == one.product->write.tensor)
        one.fusion = {.columns = one.product->indices, .writes = {one.product->write}};
      for (const Fusion& fusion :
           one.chunk_size ? split_rows(one.fusion, *one.chunk_size, rules_, cut_.scratch) : std::vector{one.fusion})
        cut_.fusions.push_back(with_split_indices(fusion, one.originals));
    }
    return std::move(cut_);
  }

 private:
  struct Growing {
    Fusion fusion;
    /// The indices that its statements had.
    Terms originals;
    std::optional<Term> chunk_size;
    /// The product that started it. Alone, that keeps its own indices, which may not all show once they are merged.
    std::optional<Statement> product;
  };

  Type stored(Type type) const { return type == Type::f64 ? rules_.real : type; }

  void declare(const Assignment& assignment) {
    extents_[assignment.name] = extents_of(assignment.indices);
    if (!assignment.is_output)
      cut_.scratch.push_back({assignment.name, stored(assignment.type), count_of_all(assignment.indices)});
  }

  TensorWrite write_of(const Assignment& assignment) const {
    const Term value = simplified(rewritten(assignment.value, [&](const Term& part) {
      if (!part.is(Operation::subscript)) return part;
      return element_of(part->name, stored(part->type), {offset_of(part->operands, extents_.at(part->name))});
    }));
    const Term offset = simplified(offset_of(assignment.indices, extents_of(assignment.indices)));
    return {assignment.name, stored(assignment.type), offset, value};
  }

  Statement statement_of(const Assignment& assignment) const {
    Statement statement{assignment.indices, write_of(assignment)};
    const Term value = statement.write.value;
    if (assignment.scan) {
      statement.along = {statement.indices.back()};
      statement.indices.pop_back();
      statement.reducer = assignment.scan->reducer;
      statement.scan = assignment.scan;
    } else if (assignment.value.is(Operation::reduction) && !is_serial_reduction(assignment)) {
      statement.along = indices_of(value);
      statement.reducer = value->name;
      statement.write.value = body_of(value);
      statement.write.is_per_row = true;
    }
    return statement;
  }

  Statement scattered(const Scatter& scatter) const {
    Statement statement = statement_of(scatter.line);
    statement.write.offset = simplified(offset_of(scatter.subscripts, extents_.at(scatter.line.name)));
    statement.write.condition = scatter.condition;
    return statement;
  }

  static bool reads_from(const Term& value, const Fusion& fusion) {
    return std::ranges::any_of(parts_of({value}, Operation::subscript), [&](const Term& read) {
      return std::ranges::count(fusion.writes, read->name, &TensorWrite::tensor) > 0;
    });
  }

  void place(const Statement& statement) {
    std::size_t first = growing_.size();
    while (first > 0 && !reads_from(statement.write.value, growing_[first - 1].fusion)) --first;
    const bool is_product = statement.write.condition ||
                            (rules_.isolates_products && has_product(statement.write.value, statement.indices));
    const bool may_join = rules_.fuses && !is_product;
    for (std::size_t i = first > 0 ? first - 1 : 0; may_join && i < growing_.size(); ++i) {
      if (tries_to_join(growing_[i], statement)) return;
      if (const std::optional<Statement> rest = tries_to_sum_down(growing_[i], statement)) return place(*rest);
    }
    const Terms& rows = statement.along.empty() ? statement.along : statement.indices;
    const Terms& columns = statement.along.empty() ? statement.indices : statement.along;
    Growing& own = growing_.emplace_back();
    own.fusion.rows = {index_variable("row#", simplified(product_of(extents_of(rows))))};
    own.fusion.columns = {
        index_variable(statement.along.empty() ? "i#" : "col#", simplified(product_of(extents_of(columns))))};
    add_statement(own, statement, flattened(own.fusion, statement, rows, columns));
    if (is_product && statement.along.empty()) own.product = statement;
    if (!own.fusion.is_pointwise()) own.chunk_size = rules_.chunk_size(with_split_indices(own.fusion, {}));
  }

  /// The statement's write, in terms of the fusion's row and column.
  static TensorWrite flattened(const Fusion& fusion, Statement statement, Terms rows, const Terms& columns) {
    Terms values = subscripts_at(fusion.rows[0], extents_of(rows));
    append(values, subscripts_at(fusion.columns[0], extents_of(columns)));
    append(rows, columns);
    for (std::size_t i = 0; i < rows.size(); ++i) values[i] = rows[i].extent() == 1 ? 0 : values[i];
    statement.replace(rows, values);
    return statement.write;
  }

  /// A reduction's rows are given. For an element-wise statement, any of its indices may be the rows.
  bool tries_to_join(Growing& growing, const Statement& statement) const {
    const Fusion& fusion = growing.fusion;
    if (statement.scan || fusion.scatters() || fusion.runs ||
        (!statement.along.empty() && (fusion.scan || fusion.is_pointwise())))
      return false;
    const std::size_t all = (std::size_t{1} << statement.indices.size()) - 1;
    for (std::size_t choice = statement.along.empty() ? 0 : all; choice <= (fusion.is_pointwise() ? 0 : all);
         ++choice) {
      Terms rows;
      Terms columns = statement.along;
      for (std::size_t i = 0; i < statement.indices.size(); ++i)
        ((choice >> i & 1) != 0 ? rows : columns).push_back(statement.indices[i]);
      const bool is_per_row =
          !fusion.reductions.empty() && Polynomial(product_of(extents_of(columns))) == 1 && statement.along.empty();
      if (!(Polynomial(product_of(extents_of(rows))) == fusion.row_count())) continue;
      if (!is_per_row && !(Polynomial(product_of(extents_of(columns))) == fusion.column_count())) continue;
      TensorWrite write = flattened(fusion, statement, rows, columns);
      write.is_per_row = write.is_per_row || is_per_row;
      if (!takes_results(fusion, write) && !can_go_beside(growing, statement, write)) continue;
      if (growing.chunk_size && !fusion.scan && !can_be_split(fusion, statement.reducer, write)) continue;
      add_statement(growing, statement, write);
      return true;
    }
    return false;
  }

  /// Whether a reduction that shares nothing with a fusion lies in memory as that does. A later one may need both.
  bool can_go_beside(const Growing& growing, const Statement& statement, const TensorWrite& write) const {
    const Fusion& fusion = growing.fusion;
    if (!rules_.joins_unrelated || statement.along.empty() || reads_from(write.value, fusion)) return false;
    const Fusion alone{.rows = fusion.rows, .columns = fusion.columns, .writes = {write}};
    return !runs_down_columns(with_split_indices(alone, {})) && !runs_down_columns(with_split_indices(fusion, {}));
  }

  /// A sum down a fusion's columns needs no read of its own if each team keeps its share. Returns the sum of the shares.
  std::optional<Statement> tries_to_sum_down(Growing& growing, const Statement& statement) {
    Fusion& fusion = growing.fusion;
    if (statement.reducer != "sum" || statement.scan || statement.write.value->kind != ValueKind::real ||
        fusion.reductions.empty() || growing.chunk_size ||
        !(Polynomial(product_of(extents_of(statement.along))) == fusion.row_count()) ||
        !(Polynomial(product_of(extents_of(statement.indices))) == fusion.column_count()))
      return std::nullopt;
    TensorWrite write = flattened(fusion, statement, statement.along, statement.indices);
    if (!takes_results(fusion, write)) return std::nullopt;
    if (!fusion.team) {
      const std::optional<Term> count = rules_.team_count(with_split_indices(fusion, {}));
      if (!count) return std::nullopt;
      fusion.team = index_variable("team#", simplified(operate(Operation::min, {fusion.row_count(), *count})));
    }
    const std::string name = "partial_" + write.tensor;
    const Term share = index_variable("team#" + name, fusion.team->extent());
    cut_.scratch.push_back({name, write.type, simplified(share.extent() * fusion.column_count())});
    fusion.writes.push_back(
        {name, write.type, *fusion.team * fusion.column_count() + fusion.columns[0], write.value, false, true});
    Statement rest = statement;
    rest.along = {share};
    rest.write.value =
        element_of(name, write.type, {simplified(share * fusion.column_count() + statement.write.offset)});
    return rest;
  }

  /// Puts the fusion's values in place of what `write` reads from it. Returns whether it needs no others of them, and
  /// gains by being there.
  static bool takes_results(const Fusion& fusion, TensorWrite& write) {
    const Terms shared = fusion.accesses();
    const bool shares_a_read = std::ranges::any_of(parts_of({write.value}), [&](const Term& part) {
      return contains(shared, part) && (fusion.row_count() == 1 || part.depends_on(fusion.rows[0]));
    });
    if (!reads_from(write.value, fusion)) return shares_a_read || fusion.writes.back().tensor == write.tensor;
    write.value = rewritten(write.value, [&](const Term& part) {
      const auto source = std::ranges::find_if(fusion.writes, [&](const TensorWrite& earlier) {
        // What an `inout` tensor's new value was computed from is gone once it is written.
        return part.is(Operation::subscript) && earlier.tensor == part->name && Polynomial(earlier.offset) == part[0] &&
               !reads_from(earlier.value, fusion);
      });
      return source != fusion.writes.end() ? source->value : part;
    });
    return !reads_from(write.value, fusion);
  }

  static void add_statement(Growing& growing, const Statement& statement, TensorWrite write) {
    Fusion& fusion = growing.fusion;
    append(growing.originals, statement.indices);
    append(growing.originals, statement.along);
    if (!statement.along.empty()) {
      const Term value = write.value;
      const Term result = write.value =
          result_variable(write.tensor, reduction_of(statement.reducer, fusion.columns, value));
      const Reducer& reducer = *find_named(reducers(), statement.reducer);
      if (statement.scan) {
        fusion.scan = {result, reducer.name, value, statement.scan->is_reversed};
      } else {
        fusion.reductions.push_back({result, reducer.name, value, reducer.gives_position ? fusion.columns[0] : 0,
                                     result_variable(write.tensor + "#value", value)});
      }
    }
    fusion.writes.push_back(std::move(write));
  }

  void remove_unread_scratch() {
    Terms terms;
    for (const Growing& one : growing_) append(terms, one.fusion.terms());
    Strings read;
    for (const Term& element : parts_of(terms, Operation::subscript)) read.push_back(element->name);
    for (Growing& one : growing_) {
      std::erase_if(one.fusion.writes, [&](const TensorWrite& write) {
        return find_named(cut_.scratch, write.tensor) != nullptr && !contains(read, write.tensor);
      });
    }
    std::erase_if(cut_.scratch, [&](const ScratchTensor& tensor) { return !contains(read, tensor.name); });
  }

  const CutRules& rules_;
  std::map<std::string, Terms> extents_;
  std::vector<Growing> growing_;
  Cut cut_;
};

}  // namespace

Cut cut_into_fusions(std::vector<Assignment> assignments, const Formula& formula, const CutRules& rules) {
  Cutter cutter(formula, rules);
  std::map<std::string, Scatter> scatters;
  const auto add = [&](const Assignment& assignment, bool is_read) {
    cutter.add(assignment, is_read, scatters.contains(assignment.name) ? &scatters.at(assignment.name) : nullptr);
  };
  // An output that nothing reads comes last, when the reductions that it could join are all there.
  std::vector<const Assignment*> last;
  Strings in_epilogues;
  for (const Assignment& assignment : assignments) {
    if (const ReducedProduct* reduced = find_named(rules.reduced_products, assignment.name)) {
      cutter.add_reduced(*reduced, assignments);
      append(in_epilogues, reduced->lines);
      continue;
    }
    if (contains(in_epilogues, assignment.name)) continue;
    const std::optional<Scatter> scatter = rules.scatters ? scatter_in(assignment, assignments) : std::nullopt;
    if (scatter && scatters.emplace(scatter->line.name, *scatter).second) continue;
    reads_of(assignment.name, assignments).empty() ? last.push_back(&assignment) : add(assignment, true);
  }
  for (const Assignment* assignment : last) add(*assignment, false);
  return std::move(cutter).finish();
}

}  // namespace hone
