#include "generator/layout.hpp"

#include <algorithm>

#include "formula/simplify.hpp"

namespace hone {
namespace {

/// The index at which a condition on it changes, if it is `index < size` or the opposite.
std::optional<Term> seam_in(const Term& condition, const Term& index) {
  if ((!condition.is(Operation::less) && !condition.is(Operation::at_least)) ||
      condition[0]->kind != ValueKind::integer)
    return std::nullopt;
  const Term seam = (Polynomial(condition[1]) - condition[0] + index).term();
  return seam.is_size() ? std::optional(seam) : std::nullopt;
}

bool is_guarded(const Term& access, const Term& index) {
  return access[0].is(Operation::choose) && (access[0][1] == 0 || access[0][2] == 0) && seam_in(access[0][0], index);
}

Term unguarded_offset(const Term& access, const Term& index) {
  return is_guarded(access, index) ? access[0][access[0][1] == 0 ? 2 : 1] : access[0];
}

bool is_contiguous(const Term& access, const Term& index) {
  return stride_of(unguarded_offset(access, index), index) == Term(1);
}

VectorPlan plan_for_width(const Term& column, Terms accesses, int width, bool allows_ragged) {
  const auto start_of = [&](const Term& access) { return Polynomial(unguarded_offset(access, column)) - column; };
  const auto is_in_phase = [&](const Term& access) {
    return !is_guarded(access, column) && (start_of(access) - start_of(accesses.back())).is_multiple_of(width);
  };
  const bool is_whole = Polynomial(column.extent()).is_multiple_of(width);
  if (allows_ragged && std::ranges::all_of(accesses, is_in_phase)) {
    const Polynomial start = start_of(accesses.back());
    const bool is_aligned = start.is_multiple_of(width);
    return {
        width, accesses, {}, is_aligned && is_whole ? std::nullopt : std::optional(is_aligned ? Term() : start.term())};
  }
  VectorPlan plan{width};
  std::optional<Terms> multiples = multiples_for(column.extent(), width);
  for (const Term& access : multiples ? accesses : Terms()) {
    const std::optional<Terms> own = multiples_for(start_of(access), width);
    const std::optional<Terms> seam =
        multiples_for(is_guarded(access, column) ? seam_in(access[0][0], column).value() : 0, width);
    if (!own || !seam) continue;
    append(*multiples, *seam);
    plan.accesses.push_back(access);
    append(*multiples, *own);
  }
  if (plan.accesses.empty()) return {};
  plan.multiples = fewest_multiples(*multiples);
  return plan;
}

VectorPlan plan_along(const Fusion& fusion, const Term& index, int most, bool allows_ragged) {
  Terms accesses = fusion.accesses();
  std::erase_if(accesses, [&](const Term& access) { return !is_contiguous(access, index); });
  if (accesses.empty()) return {};
  const Terms streamed = streamed_accesses(fusion);
  int widest = 1;
  for (const Term& access : accesses) {
    if (contains(streamed, access) || streamed.empty()) widest = std::max(widest, size_of(access->type));
  }
  for (int width = std::min(kVectorBytes / widest, most); width > 1; width /= 2) {
    if (VectorPlan plan = plan_for_width(index, accesses, width, allows_ragged); plan.width > 1) return plan;
  }
  return {};
}

}  // namespace

std::map<Monomial, Polynomial> strides_in(const Polynomial& offset) {
  std::map<Monomial, Polynomial> strides;
  for (const auto& [monomial, coefficient] : offset.summands()) {
    Monomial indices;
    Monomial sizes;
    for (const Term& atom : monomial) (atom.is_size() ? sizes : indices).push_back(atom);
    strides[indices].add(sizes, coefficient);
  }
  return strides;
}

Terms streamed_accesses(const Fusion& fusion) {
  Terms indices = fusion.rows;
  append(indices, fusion.columns);
  std::erase_if(indices, [&](const Term& index) { return index == fusion.chunk || index.extent() == 1; });
  Terms accesses = fusion.accesses();
  std::erase_if(accesses, [&](const Term& access) {
    return !std::ranges::all_of(indices, [&](const Term& index) { return access.depends_on(index); });
  });
  return accesses;
}

bool runs_down_columns(const Fusion& fusion) {
  const Terms accesses = streamed_accesses(fusion);
  const auto along = [&](const Term& index) {
    return std::ranges::count_if(accesses, [&](const Term& access) { return is_contiguous(access, index); });
  };
  return !fusion.rows.empty() && along(fusion.rows.back()) > along(fusion.columns.back());
}

std::optional<Transposition> transposition_in(const Fusion& fusion) {
  const Terms reads = parts_of(fusion.terms(), Operation::subscript);
  for (auto index = fusion.columns.rbegin() + 1; index != fusion.columns.rend(); ++index) {
    Transposition found{*index};
    for (const Term& access : fusion.accesses()) {
      const std::optional<Term> stride = stride_of(access[0], fusion.columns.back());
      if (contains(reads, access) && is_contiguous(access, *index) && stride && *stride != 0 && *stride != 1)
        found.reads.push_back(access);
    }
    if (!found.reads.empty()) return found;
  }
  return std::nullopt;
}

bool has_windows(const Fusion& fusion) {
  const Terms terms = fusion.terms();
  const auto is_linear = [&](const Term& clamp) { return stride_of(clamp[0], fusion.columns.back()).value_or(0) != 0; };
  const Terms accesses = streamed_accesses(fusion);
  const auto is_read_again = [&](const Term& access) {
    return std::ranges::any_of(accesses, [&](const Term& other) {
      return other->name == access->name && (Polynomial(other[0]) - access[0]).constant().value_or(0) != 0;
    });
  };
  return !parts_of(terms, Operation::reduction).empty() ||
         std::ranges::any_of(parts_of(terms, Operation::clamp), is_linear) ||
         std::ranges::any_of(accesses, is_read_again);
}

Interior interior_of(const Fusion& fusion, const Terms& indices) {
  Terms serial;
  for (const Term& reduction : parts_of(fusion.terms(), Operation::reduction)) append(serial, indices_of(reduction));
  Interior interior{fusion};
  std::vector<Polynomial> facts;
  for (const Term& clamp : parts_of(fusion.terms(), Operation::clamp)) {
    const auto is_linear = [&](const Term& index) {
      return stride_of(clamp[0], index).value_or(clamp).whole_constant().has_value();
    };
    if (!depends_on_any(clamp[0], indices) || !std::ranges::all_of(indices, is_linear)) continue;
    for (const Polynomial& fact : {Polynomial(clamp[0]), Polynomial(clamp[1]) - clamp[0] - 1}) {
      const std::optional<Polynomial> margin = extreme_of(fact, serial, false);
      if (!margin || is_nonnegative(*margin)) continue;
      facts.push_back(fact);
      // Of two that differ by a constant, only the smaller counts.
      const auto alike = std::ranges::find_if(
          interior.margins, [&](const Polynomial& other) { return (other - *margin).constant().has_value(); });
      if (alike == interior.margins.end())
        interior.margins.push_back(*margin);
      else if ((*alike - *margin).constant() > 0)
        *alike = *margin;
    }
  }
  interior.fusion.transform([&](const Term& term) { return simplified(term, facts); });
  return interior;
}

Fusion with_guarded_reads(Fusion fusion) {
  const Term column = fusion.columns.back();
  const auto guard = [&](const Term& part) {
    const std::optional<Term> seam = part.is(Operation::choose) ? seam_in(part[0], column) : std::nullopt;
    if (!seam || part->kind != ValueKind::real) return part;
    Terms sides;
    for (const bool holds : {true, false}) {
      const Polynomial fact =
          holds == part[0].is(Operation::less) ? Polynomial(*seam) - column - 1 : Polynomial(column) - *seam;
      sides.push_back(rewritten(part[holds ? 1 : 2], [&](const Term& read) {
        if (!read.is(Operation::subscript) || is_contiguous(read, column)) return read;
        const Term offset = simplified(read[0], {fact});
        if (stride_of(offset, column) != Term(1)) return read;
        return element_of(read->name, read->type, {chosen(part[0], holds ? offset : 0, holds ? 0 : offset)});
      }));
    }
    return chosen(part[0], sides[0], sides[1]);
  };
  fusion.transform([&](const Term& term) { return rewritten(term, guard); });
  return fusion;
}

std::optional<Terms> multiples_for(const Polynomial& offset, int width) {
  Terms multiples;
  for (const auto& [indices, stride] : strides_in(offset)) {
    if (stride.is_multiple_of(width)) continue;
    if (stride.divided_by(width).second.constant()) return std::nullopt;
    multiples.push_back(stride.term());
  }
  return multiples;
}

Terms fewest_multiples(const Terms& multiples) {
  Terms kept;
  for (const Term& size : multiples) {
    const auto is_factor = [&](const Term& other) {
      return other != size && Polynomial(size).is_multiple_of(other) && !Polynomial(other).is_multiple_of(size);
    };
    if (std::ranges::none_of(multiples, is_factor) && !contains(kept, (Polynomial() - size).term()))
      add_once(kept, size);
  }
  return kept;
}

VectorPlan plan_vectors(const Fusion& fusion, bool allows_ragged) {
  return plan_along(fusion, fusion.columns.back(), 8, allows_ragged && fusion.columns.size() == 1);
}

VectorPlan plan_vectors_across_rows(const Fusion& fusion, int most) {
  return plan_along(fusion, fusion.rows.back(), most, false);
}

}  // namespace hone
