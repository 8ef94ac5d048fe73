#include "generator/runs.hpp"

#include <algorithm>
#include <bit>

#include "formula/simplify.hpp"
#include "generator/centred_sum.hpp"
#include "generator/graph.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

/// The rows that a warp has on the tensor cores.
constexpr std::int64_t kLongestRun = 16;

/// Filling up the runs may add so much to the product's work.
constexpr double kMostPadding = 1.34;

Terms joined(std::initializer_list<Terms> lists) {
  Terms all;
  for (const Terms& some : lists) append(all, some);
  return all;
}

Terms without(Terms indices, const Terms& others) {
  std::erase_if(indices, [&](const Term& index) { return contains(others, index); });
  return indices;
}

std::optional<Product> product_over(const Term& sum, const Terms& indices) {
  return product_in(Fusion{.columns = indices, .writes = {{.value = sum}}});
}

bool is_plain_reduction(const Assignment& line) {
  return line.value.is(Operation::reduction) && !line.scan && !reducer_of(line.value).gives_position &&
         line.value->kind == ValueKind::real && parts_of({body_of(line.value)}, Operation::reduction).empty();
}

Terms all_indices_of(const Assignment& reduction) { return joined({reduction.indices, indices_of(reduction.value)}); }

/// Whether a read meets each element of a line once, as the indices go through their values.
bool covers(const Term& read, const Assignment& line, const Terms& indices) {
  for (std::size_t i = 0; i < line.indices.size(); ++i) {
    Terms own = indices;
    std::erase_if(own, [&](const Term& index) { return !read[i].depends_on(index); });
    if (!(Polynomial(read[i]) == offset_of(own, extents_of(own)) &&
          Polynomial(line.indices[i].extent()) == count_of_all(own)))
      return false;
  }
  return Polynomial(count_of_all(indices)) == count_of_all(line.indices);
}

/// Cuts the reduction `first` into runs of a product, and with it the later ones that are over the same indices.
class RunCutter {
 public:
  RunCutter(std::vector<Assignment> lines, std::size_t product, std::size_t first)
      : lines_(std::move(lines)),
        place_(product),
        product_(lines_[product]),
        first_(lines_[first]),
        read_(reads_of(product_.name, {first_}).front()) {}

  /// Changes `assignments` only if it can be done.
  std::optional<ReducedProduct> cut(std::vector<Assignment>& assignments, const Scope& sizes) && {
    if (!choose_runs(sizes)) return std::nullopt;
    for (std::size_t i = place_ + 1; i < lines_.size(); ++i) cut_line(lines_[i]);
    const bool is_stored = !reads_of(product_.name, lines_).empty();
    if (partials_.empty() || (is_stored && !covers(read_, product_, all_indices_of(first_)))) return std::nullopt;
    reduced_.lines = names_of(partials_);
    lines_.insert(lines_.begin() + static_cast<std::ptrdiff_t>(place_) + 1, partials_.begin(), partials_.end());
    assignments = std::move(lines_);
    return reduced_;
  }

 private:
  Term sum_at(const Terms& subscripts) const {
    return simplified(substituted(product_.value, product_.indices, subscripts));
  }

  /// Runs lie along the side of the product that has the last of the reduced indices.
  bool choose_runs(const Scope& sizes) {
    const Terms all = all_indices_of(first_);
    Terms reduced = indices_of(first_.value);
    std::erase_if(reduced, [](const Term& index) { return index.extent() == 1; });
    const auto is_repeated = [&](const Term& index) { return !read_.depends_on(index) && index.extent() != 1; };
    const std::optional<Product> product = product_over(sum_at(read_->operands), all);
    if (!product || reduced.empty() || contains(product->batch, reduced.back()) || !is_regular(read_) ||
        parts_of({read_}, Operation::subscript).size() > 1 || std::ranges::any_of(all, is_repeated))
      return false;
    const bool is_in_rows = contains(product->rows, reduced.back());
    const Terms& other_side = is_in_rows ? product->columns : product->rows;
    Terms own_side = without(is_in_rows ? product->rows : product->columns, reduced);
    along_ = without(reduced, joined({product->batch, other_side}));
    merged_ = without(reduced, along_);

    const Term count = count_of_all(along_);
    const std::int64_t known = count.whole_constant().value_or(kLongestRun + 1);
    const auto length = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(std::min(known, kLongestRun)));
    within_ = index_variable("w#" + product_.name, length);
    Term start = 0;
    kept_ = joined({first_.indices, merged_});
    if (known > length) {
      const Term chunk = index_variable("chunk#" + product_.name, simplified(quotient_up(count, length)));
      own_side.push_back(chunk);
      merged_.insert(merged_.begin(), chunk);
      start = chunk * length;
      kept_ = joined({product->batch, own_side, other_side});
    }
    is_inside_ = simplified(is_below(start + within_, count));
    length_ = labelled(simplified(operate(Operation::min, {length, count - start})), "length");
    places_ = subscripts_at(simplified(clamped(start + within_, count)), extents_of(along_));

    reduced_ = {.name = product_.name, .run = index_variable("run#" + product_.name, length)};
    own_side.push_back(reduced_.run);
    // The side that lies along memory comes last.
    reduced_.indices = depends_on_any(read_->operands.back(), other_side)
                           ? joined({product->batch, own_side, other_side})
                           : joined({product->batch, other_side, own_side});
    reduced_.subscripts = simplified(substituted(in_run(read_), {within_}, {reduced_.run}))->operands;
    const std::optional<Product> padded = product_over(sum_at(reduced_.subscripts), reduced_.indices);
    return length > 1 && padded && padded->batch == product->batch &&
           value_at(count_of_all(reduced_.indices), sizes) <=
               kMostPadding * value_at(count_of_all(product_.indices), sizes);
  }

  Term in_run(const Term& term) const { return simplified(substituted(term, along_, places_)); }

  /// Whether the epilogue has all that a value reads.
  bool is_at_hand(const Term& value) const {
    const std::vector<Assignment> later(lines_.begin() + static_cast<std::ptrdiff_t>(place_), lines_.end());
    const Terms reads = parts_of({value}, Operation::subscript);
    return contains(reads, read_) && std::ranges::all_of(reads, [&](const Term& read) {
             return read == read_ || find_named(later, read->name) == nullptr;
           });
  }

  /// The read of a line that reduces each run of `value`.
  Term partial(const std::string& reader, const std::string& reducer, const Term& value) {
    const Term identity = find_named(reducers(), reducer)->identity(ValueKind::real);
    const Term reduction = simplified(reduction_of(reducer, {within_}, chosen(is_inside_, in_run(value), identity)));
    if (const auto found = std::ranges::find(partials_, reduction, &Assignment::value); found != partials_.end())
      return found->element(kept_);
    const std::string name = fmt::format("run_{}#{}#{}", stem_of(reader), reader, partials_.size());
    partials_.push_back(assignment_of(name, kept_, labelled(reduction, "run_" + stem_of(reader))));
    partials_.back().is_kept = true;
    return partials_.back().element(kept_);
  }

  void cut_line(Assignment& line) {
    if (!is_plain_reduction(line) || extents_of(line.indices) != extents_of(first_.indices) ||
        extents_of(indices_of(line.value)) != extents_of(indices_of(first_.value)))
      return;
    const std::string reducer = line.value->name;
    const Term body = simplified(substituted(body_of(line.value), all_indices_of(line), all_indices_of(first_)));
    const std::optional<CentredSum> centred = centred_sum(reducer, body, indices_of(first_.value));
    Term share;
    if (is_at_hand(body)) {
      share = partial(line.name, reducer, body);
    } else if (centred && is_at_hand(centred->value)) {
      const Term first = partial(line.name, centred->first_reducer(), centred->value);
      share = centred->share(partial(line.name, reducer, centred->term_in_chunk(first, length_)), first, length_);
    } else {
      return;
    }
    line.indices = first_.indices;
    line.value = merged_.empty() ? share : labelled(reduction_of(reducer, merged_, share), line.value->label);
  }

  std::vector<Assignment> lines_;
  const std::size_t place_;
  const Assignment product_;
  const Assignment first_;
  const Term read_;
  ReducedProduct reduced_;
  std::vector<Assignment> partials_;
  /// The reduced indices that a run goes along, and their values at its place `within_`.
  Terms along_;
  Terms places_;
  Term within_;
  /// The last run of a row may be short.
  Term is_inside_;
  Term length_;
  /// The indices of a run's result, and those of them that are still to be reduced.
  Terms kept_;
  Terms merged_;
};

}  // namespace

std::vector<ReducedProduct> reduce_in_epilogues(std::vector<Assignment>& assignments, const Scope& sizes) {
  std::vector<ReducedProduct> products;
  for (std::size_t i = 0; i < assignments.size(); ++i) {
    const Assignment line = assignments[i];
    if (line.is_output || line.is_kept || line.scan || !line.value.is(Operation::reduction) ||
        !has_product(line.value, line.indices))
      continue;
    const auto first = std::ranges::find_if(assignments, [&](const Assignment& reader) {
      return is_plain_reduction(reader) && reads_of(line.name, {reader}).size() == 1 &&
             !has_product(reader.value, reader.indices);
    });
    if (first == assignments.end()) continue;
    if (const auto reduced = RunCutter(assignments, i, first - assignments.begin()).cut(assignments, sizes))
      products.push_back(*reduced);
  }
  return products;
}

}  // namespace hone
