#include "generator/rows_in_lanes.hpp"

#include <algorithm>

#include "generator/statements.hpp"

namespace hone {

RowsInLanes::RowsInLanes(const Fusion& fusion, Term lane, std::string width)
    : row_(fusion.rows.back()),
      lane_(std::move(lane)),
      width_(std::move(width)),
      across_{row_},
      along_(fusion.columns) {
  for (const Term& reduction : parts_of(fusion.terms(), Operation::reduction)) append(along_, indices_of(reduction));
}

std::string RowsInLanes::start_reduction(CodeBlock& body, const RowReduction& reduction) {
  const auto [type, start] = body.start_of(reduction.reducer, reduction.value, reduction.result);
  const std::string name = body.claim(reduction.result->name);
  body.line("{} {}[{}];", type, name, width_);
  body.line("hone::fill({}, {});", name, start);
  const bool gives_position = find_named(reducers(), reduction.reducer)->gives_position;
  elements_.push_back({reduction.result, name, gives_position ? ".position" : ""});
  if (gives_position) elements_.push_back({reduction.chosen_value, name, ".value"});
  append(across_, {reduction.result, reduction.chosen_value});
  return name;
}

void RowsInLanes::hoist(CodeBlock& body, const Terms& terms) {
  for (const Term& term : terms) {
    if (term.is_index() || !depends_on_any(term, across_) || std::ranges::count(elements_, term, &Element::value) > 0)
      continue;
    if (term->kind != ValueKind::real || depends_on_any(term, along_)) {
      if (!term.is(Operation::subscript)) hoist(body, term->operands);
      continue;
    }
    const std::string name = body.claim(term->label.empty() ? "of_row" : term->label);
    body.line("{} {}[{}];", body.type_of(term), name, width_);
    for_each_lane(body, [&](CodeBlock& lanes, const InLane& in_lane) {
      const std::string value = lanes.code(in_lane(labelled(term, "")));
      lanes.line("{}[{}] = {};", name, lanes.code(lane_), value);
    });
    elements_.push_back({term, name});
  }
}

void RowsInLanes::enter(CodeBlock& lanes, Terms& from, Terms& to) const {
  from.push_back(row_);
  to.push_back(row_ + lane_);
  for (const auto& [value, array, member] : elements_) {
    from.push_back(value);
    lanes.declare(to.emplace_back(result_variable(fmt::format("of_row#{}", to.size()), value)),
                  fmt::format("{}[{}]{}", array, lanes.code(lane_), member));
  }
}

void RowsInLanes::write(CodeBlock& outer, std::vector<TensorWrite> writes) const {
  for_each_lane(outer, [&](CodeBlock& lanes, const InLane& in_lane) {
    for (TensorWrite& write : writes) write = {write.tensor, write.type, in_lane(write.offset), in_lane(write.value)};
    write_elements(lanes, writes);
  });
}

void RowsInLanes::for_each_lane(CodeBlock& outer,
                                const std::function<void(CodeBlock&, const InLane&)>& write_lane) const {
  CodeBlock lanes = outer.inner();
  lanes.declare(lane_);
  Terms from;
  Terms to;
  enter(lanes, from, to);
  write_lane(lanes, [&](const Term& term) { return substituted(term, from, to); });
  nest_lanes(outer, lanes, lane_, width_);
}

}  // namespace hone
