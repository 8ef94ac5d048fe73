#include "generator/split.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/centred_sum.hpp"
#include "generator/layout.hpp"

namespace hone {
namespace {

Terms results_of(const Fusion& fusion) {
  Terms results;
  for (const RowReduction& reduction : fusion.reductions) results.push_back(reduction.result);
  return results;
}

std::optional<CentredSum> centred_sum_in(const Fusion& fusion, const std::string& reducer, const Term& term) {
  const std::optional<CentredSum> sum = centred_sum(reducer, term, fusion.columns);
  return sum && !depends_on_any(sum->value, results_of(fusion)) ? sum : std::nullopt;
}

class RowSplitter {
 public:
  RowSplitter(const Fusion& whole, const Term& size, Type real, std::vector<ScratchTensor>& scratch)
      : whole_(whole), real_(real), scratch_(scratch) {
    const Term chunk =
        index_variable("chunk#", simplified(operate(Operation::max, {quotient_up(whole.column_count(), size), 1})));
    chunks_ = {.rows = {whole.rows[0], chunk}, .columns = whole.columns, .chunk = chunk, .chunk_size = size};
    if (runs_down_columns(with_split_indices(whole, {}))) std::ranges::reverse(chunks_.rows);
    offset_ = simplified(offset_of(chunks_.rows, extents_of(chunks_.rows)));
    length_ = labelled(operate(Operation::min, {size, whole.column_count() - chunk * size}), "length");
    merge_ = {.rows = whole.rows, .columns = {chunk}};
  }

  std::vector<Fusion> reductions() {
    for (RowReduction reduction : whole_.reductions) {
      if (depends_on_any(reduction.value, results_of(whole_))) {
        reduction.value =
            recentred(centred_sum_in(whole_, reduction.reducer, reduction.value).value(), reduction.result->name);
      } else if (const RowReduction part = in_chunk(reduction); reduction.position != 0) {
        reduction.value = passed_on(part.chosen_value);
        reduction.position = passed_on(part.result);
      } else {
        reduction.value = passed_on(part.result);
      }
      merge_.reductions.push_back(reduction);
    }
    merge_.writes = whole_.writes;
    return {chunks_, merge_};
  }

  /// The chunks' totals, a scan of those, and a scan of each chunk from what comes before it.
  std::vector<Fusion> scan() {
    const RowScan& whole = *whole_.scan;
    const Term chunk = *chunks_.chunk;
    Fusion last = chunks_;
    const Term total = passed_on(in_chunk({whole.result, whole.reducer, whole.value}).result);
    merge_.scan = {result_variable("totals_" + whole.result->name, total), whole.reducer, total, whole.is_reversed};
    const Term running = add_write(merge_, merge_.scan->result, false);
    const Term neighbour = whole.is_reversed ? chunk + 1 : chunk - 1;
    const Term exists = whole.is_reversed ? is_below(neighbour, chunk.extent()) : is_below(0, chunk);
    last.scan = whole;
    const Term before =
        labelled(chosen(exists, substituted(running, {chunk}, {clamped(neighbour, chunk.extent())}), whole.identity()),
                 "before");
    last.writes = writes_after(before);
    return {chunks_, merge_, last};
  }

  /// The same in one fusion.
  Fusion scan_with_look_back() {
    const RowScan& whole = *(chunks_.scan = whole_.scan);
    in_chunk({whole.result, whole.reducer, whole.value});
    chunks_.look_back = {"posts_" + whole.result->name, result_variable("before#", whole.result)};
    chunks_.writes = writes_after(chunks_.look_back->before);
    const int words = whole.value->kind == ValueKind::real ? size_of(real_) / 2 : 4;
    scratch_.push_back({chunks_.look_back->posts, Type::u64, simplified(chunks_.row_count() * words)});
    return chunks_;
  }

 private:
  /// A scan's writes, for a chunk. What comes before it is added last, since a large sum would absorb small terms.
  std::vector<TensorWrite> writes_after(const Term& before) const {
    const RowScan& scan = *whole_.scan;
    std::vector<TensorWrite> writes = whole_.writes;
    for (TensorWrite& write : writes)
      write.value = substituted(write.value, {scan.result}, {operate(scan.kind().operation, {before, scan.result})});
    return writes;
  }

  /// The same reduction over one chunk. One that is there already is used again.
  RowReduction in_chunk(RowReduction reduction) {
    for (const RowReduction& other : chunks_.reductions) {
      if (other.reducer == reduction.reducer && other.value == reduction.value) return other;
    }
    reduction.result = result_variable("chunk_" + reduction.result->name, reduction.result);
    reduction.chosen_value = result_variable("best_" + reduction.result->name, reduction.value);
    return chunks_.reductions.emplace_back(reduction);
  }

  Term in_chunk(const std::string& name, const std::string& reducer, const Term& value) {
    return in_chunk({result_variable(name, value), reducer, value}).result;
  }

  /// Returns the read of what is written.
  Term add_write(Fusion& fusion, const Term& result, bool is_per_row) {
    const Type type = result->kind == ValueKind::real ? real_ : result->span.fits_int() ? Type::i32 : Type::i64;
    if (find_named(scratch_, result->name) == nullptr) {
      scratch_.push_back({result->name, type, chunks_.row_count()});
      fusion.writes.push_back({result->name, type, offset_, result, is_per_row});
    }
    return element_of(result->name, type, {offset_});
  }

  Term passed_on(const Term& result) { return add_write(chunks_, result, true); }

  /// What a chunk adds to the row's sum.
  Term recentred(const CentredSum& sum, const std::string& name) {
    const Term first = in_chunk(sum.first_reducer() + '_' + name, sum.first_reducer(), sum.value);
    const Term own = passed_on(in_chunk(name, "sum", sum.term_in_chunk(first, length_)));
    return sum.share(own, passed_on(first), length_);
  }

  const Fusion& whole_;
  const Type real_;
  std::vector<ScratchTensor>& scratch_;
  Fusion chunks_;
  Fusion merge_;
  /// Where a chunk's results lie, and how many columns it has.
  Term offset_;
  Term length_;
};

}  // namespace

bool can_be_split(const Fusion& fusion, const std::string& reducer, const TensorWrite& write) {
  if (reducer.empty()) return write.is_per_row;
  return !depends_on_any(write.value, results_of(fusion)) || centred_sum_in(fusion, reducer, write.value);
}

std::vector<Fusion> split_rows(const Fusion& whole, const Term& size, const CutRules& rules,
                               std::vector<ScratchTensor>& scratch) {
  RowSplitter splitter(whole, size, rules.real, scratch);
  if (rules.looks_back && can_look_back(with_split_indices(whole, {}))) return {splitter.scan_with_look_back()};
  return whole.scan ? splitter.scan() : splitter.reductions();
}

bool can_look_back(const Fusion& fusion) {
  return fusion.scan && !fusion.scan->is_reversed && !runs_down_columns(fusion);
}

}  // namespace hone
