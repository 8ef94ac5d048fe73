#include "generator/fusion.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

/// The largest of the sizes by which `index` is divided, and of which its extent is a multiple.
std::optional<Term> divisor_of(const Term& index, const Terms& terms) {
  std::optional<Term> largest;
  for (const Term& part : parts_of(terms)) {
    if (!part.is(Operation::floor_divide) && !part.is(Operation::remainder)) continue;
    if (part[0] != index || !part[1].is_size() || !is_nonnegative(part[1]) || part[1] == 0) continue;
    if (Polynomial(index.extent()).is_multiple_of(part[1]) &&
        (!largest || Polynomial(part[1]).is_multiple_of(*largest)))
      largest = part[1];
  }
  return largest;
}

}  // namespace

Term Fusion::row_count() const { return simplified(product_of(extents_of(rows))); }
Term Fusion::column_count() const { return simplified(product_of(extents_of(columns))); }

Terms Fusion::terms() const {
  Terms all;
  Fusion(*this).transform([&](const Term& term) { return all.emplace_back(term); });
  return all;
}

void Fusion::transform(const std::function<Term(const Term&)>& change) {
  for (RowReduction& reduction : reductions) {
    reduction.value = change(reduction.value);
    reduction.position = change(reduction.position);
  }
  if (scan) scan->value = change(scan->value);
  if (runs) runs->sum = change(runs->sum);
  for (TensorWrite& write : writes) {
    write.offset = change(write.offset);
    write.value = change(write.value);
    if (write.condition) write.condition = change(*write.condition);
  }
}

std::vector<std::vector<RowReduction>> Fusion::passes() const {
  std::vector<std::vector<RowReduction>> passes;
  for (const RowReduction& reduction : reductions) {
    const auto is_needed = [&](const RowReduction& earlier) {
      return reduction.value.depends_on(earlier.result) ||
             (earlier.exp_sum && reduction.value.depends_on(*earlier.exp_sum));
    };
    std::size_t pass = passes.size();
    while (pass > 0 && std::ranges::none_of(passes[pass - 1], is_needed)) --pass;
    passes.resize(std::max(passes.size(), pass + 1));
    passes[pass].push_back(reduction);
  }
  return passes;
}

std::vector<TensorWrite> Fusion::writes_of(bool per_row) const {
  std::vector<TensorWrite> some = writes;
  std::erase_if(some, [&](const TensorWrite& write) { return write.is_per_row != per_row; });
  return some;
}

bool Fusion::scatters() const {
  return std::ranges::any_of(writes, [](const TensorWrite& write) { return write.condition.has_value(); });
}

Strings Fusion::written() const {
  Strings tensors = look_back ? Strings{look_back->posts} : Strings();
  for (const TensorWrite& write : writes) tensors.push_back(write.tensor);
  return tensors;
}

Terms Fusion::accesses() const {
  Terms found = parts_of(terms(), Operation::subscript);
  for (const TensorWrite& write : writes) add_once(found, element_of(write.tensor, write.type, {write.offset}));
  Terms serial;
  for (const Term& reduction : parts_of(terms(), Operation::reduction)) append(serial, indices_of(reduction));
  std::erase_if(found,
                [&](const Term& access) { return !depends_on_any(access, columns) || depends_on_any(access, serial); });
  return found;
}

Fusion with_running_exps(Fusion fusion) {
  std::vector<RowReduction> kept;
  for (const RowReduction& reduction : fusion.reductions) {
    const auto largest = std::ranges::find_if(kept, [&](const RowReduction& earlier) {
      return earlier.reducer == "max" && !earlier.exp_sum && earlier.value->kind == ValueKind::real &&
             reduction.reducer == "sum" && reduction.value == function_of("exp", {earlier.value - earlier.result});
    });
    largest != kept.end() ? void(largest->exp_sum = reduction.result) : kept.push_back(reduction);
  }
  fusion.reductions = kept;
  return fusion;
}

std::optional<Term> stride_of(const Term& offset, const Term& index) {
  const auto [factor, rest] = Polynomial(offset).divided_by_atom(index);
  const Term stride = factor.term();
  return stride.is_size() && !rest.term().depends_on(index) ? std::optional(stride) : std::nullopt;
}

Terms split_indices(Terms indices, const std::function<Terms()>& terms,
                    const std::function<void(const Term&, const Term&)>& replace) {
  for (std::size_t i = 0; i < indices.size();) {
    const Term index = indices[i];
    const std::optional<Term> divisor = divisor_of(index, terms());
    if (!divisor) {
      ++i;
      continue;
    }
    const Term outer = index_variable(index->name + "#0", Polynomial(index.extent()).divided_by(*divisor).first.term());
    const Term inner = index_variable(index->name + "#1", *divisor);
    replace(index, outer * *divisor + inner);
    indices[i] = inner;
    indices.insert(indices.begin() + static_cast<std::ptrdiff_t>(i), outer);
  }
  return indices;
}

Fusion with_split_indices(Fusion fusion, const Terms& originals) {
  const auto replace = [&](const Term& index, const Term& value) {
    fusion.transform([&](const Term& term) { return simplified(substituted(term, {index}, {value})); });
  };
  Strings names;
  for (Terms* indices : {&fusion.rows, &fusion.columns}) {
    Terms kept;
    for (const Term& index : split_indices(
             *indices, [&] { return fusion.terms(); }, replace)) {
      const auto original = std::ranges::find_if(originals, [&](const Term& other) {
        return Polynomial(other.extent()) == index.extent() && !contains(names, stem_of(other->name));
      });
      const bool is_renamed = original != originals.end() && index != fusion.chunk;
      names.push_back(stem_of((is_renamed ? *original : index)->name));
      const Term named = is_renamed ? index_variable(names.back() + '#' + index->name, index.extent()) : index;
      replace(index, index.extent() == 1 ? 0 : named);
      if (index.extent() != 1 || index == fusion.chunk) kept.push_back(named);
    }
    if (kept.empty() && indices == &fusion.columns) kept = *indices;
    *indices = kept;
  }
  return fusion;
}

}  // namespace hone
