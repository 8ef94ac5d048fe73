#include "generator/vector_reads.hpp"

#include <algorithm>
#include <cmath>

#include "formula/simplify.hpp"
#include "generator/layout.hpp"

namespace hone {
namespace {

/// Where neighbouring lanes read further apart, most of each vector would go unused.
constexpr int kWidestStride = 4;

class ReadPlanner {
 public:
  ReadPlanner(const KernelFile& file, const Fusion& fusion) : file_(file), column_(fusion.columns.back()) {
    for (const Term& reduction : parts_of(fusion.terms(), Operation::reduction))
      append(unrolled_, indices_of(reduction));
    std::erase_if(unrolled_, [](const Term& index) { return !is_unrolled(index); });
    int widest = 2;
    for (const TensorWrite& write : fusion.writes) widest = std::max(widest, size_of(write.type));
    plan_.width = kVectorBytes / widest;
    plan_.lane = index_variable("j#lane", plan_.width);
    left_ = plan_.width * index_variable("vector#", quotient_up(column_.extent(), plan_.width));
  }

  bool can_store(const TensorWrite& write) {
    return stride_of(write.offset, column_) == Term(1) &&
           can_align({column_.extent(), Polynomial(write.offset) - column_}, plan_.width);
  }

  void add(const Term& read) {
    if (!parts_of({read[0]}, Operation::subscript).empty()) return;
    VectorRead plan{read};
    Polynomial moving = read[0];
    std::vector<Polynomial> aligned = {file_.elements_in(read->name)};
    for (const Term& atom : moving.atoms()) {
      if (plan.row || !atom.is(Operation::clamp) || !atom.depends_on(column_)) continue;
      plan.row = {(moving - atom).term(), atom[1]};
      if (plan.row->first.depends_on(column_)) return;
      aligned = {plan.row->first, atom[1]};
      moving = atom[0];
    }
    const Polynomial in_window = constant_part_of(moving);
    plan.start = (moving - in_window).term();
    const Polynomial first = simplified(substituted(plan.start, {column_}, {left_}));
    const Term by_lane =
        (Polynomial(simplified(substituted(plan.start, {column_}, {left_ + plan_.lane}))) - first).term();
    if (by_lane->variables != Strings{plan_.lane->name} ||
        by_lane->span.high - by_lane->span.low >= kWidestStride * plan_.width)
      return;
    plan.places = (in_window + by_lane).term();
    aligned.push_back(first);
    for (; plan.narrowing < plan_.width; plan.narrowing *= 2) {
      if (can_align(aligned, plan_.width / plan.narrowing)) return plan_.reads.push_back(plan);
    }
  }

  VectorReads finish() && {
    plan_.multiples = fewest_multiples(plan_.multiples);
    return plan_.reads.empty() ? VectorReads() : std::move(plan_);
  }

 private:
  /// What unrolling makes a constant.
  Polynomial constant_part_of(const Polynomial& offset) const {
    Polynomial part;
    for (const auto& [monomial, coefficient] : offset.summands()) {
      if (monomial.empty() || (monomial.size() == 1 && contains(unrolled_, monomial[0])))
        part.add(monomial, coefficient);
    }
    return part;
  }

  bool can_align(const std::vector<Polynomial>& offsets, int width) {
    const auto fits = [&](const Term& size) { return std::fmod(file_.at_target(size), plan_.width) == 0; };
    Terms all;
    for (const Polynomial& offset : offsets) {
      const std::optional<Terms> multiples = multiples_for(offset, width);
      if (!multiples || !std::ranges::all_of(*multiples, fits)) return false;
      append(all, *multiples);
    }
    append(plan_.multiples, all);
    return true;
  }

  const KernelFile& file_;
  const Term column_;
  Terms unrolled_;
  /// The column of any thread's first lane.
  Term left_;
  VectorReads plan_;
};

}  // namespace

bool VectorReads::rearranges() const {
  return std::ranges::any_of(reads, [&](const VectorRead& one) { return stride_of(one.places, lane) != Term(1); });
}

Term VectorReads::in_lane(const Term& value, const Term& column, const Term& left, const Term& macro) const {
  Terms from = {column};
  Terms to = {left + lane};
  for (const VectorRead& one : reads) {
    Terms subscripts = {substituted(one.start, {column}, {left}), one.places,
                        simplified(quotient_of(macro + (one.narrowing - 1), one.narrowing))};
    if (one.row) subscripts = {one.row->first, subscripts[1], subscripts[2], subscripts[0], one.row->second};
    from.push_back(one.read);
    to.push_back(element_of(one.read->name, one.read->type, subscripts));
  }
  return substituted(value, from, to);
}

VectorReads plan_vector_reads(const KernelFile& file, const Fusion& fusion) {
  ReadPlanner planner(file, fusion);
  if (!std::ranges::all_of(fusion.writes, [&](const TensorWrite& write) { return planner.can_store(write); }))
    return {};
  const Strings written = fusion.written();
  for (const Term& read : parts_of(fusion.terms(), Operation::subscript)) {
    if (!contains(written, read->name)) planner.add(read);
  }
  return std::move(planner).finish();
}

Fusion with_wide_last_index(Fusion fusion) {
  while (fusion.columns.size() > 1) {
    const Terms pair(fusion.columns.end() - 2, fusion.columns.end());
    const auto is_contiguous = [&](const TensorWrite& write) {
      return stride_of(write.offset, pair[0]) == pair[1].extent() && stride_of(write.offset, pair[1]) == Term(1);
    };
    const std::int64_t width = pair[1].extent().whole_constant().value_or(0);
    if ((width != 2 && width != 4) || !std::ranges::all_of(fusion.writes, is_contiguous)) break;
    const Term merged = index_variable(pair[0]->name + "#wide", simplified(pair[0].extent() * width));
    fusion.transform(
        [&](const Term& term) { return simplified(substituted(term, pair, subscripts_at(merged, extents_of(pair)))); });
    fusion.columns.pop_back();
    fusion.columns.back() = merged;
  }
  return fusion;
}

}  // namespace hone
