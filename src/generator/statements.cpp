#include "generator/statements.hpp"

#include <algorithm>

#include "generator/product.hpp"

namespace hone {

void define_indices(CodeBlock& block, const Terms& indices, const Term& flat, const Terms& terms) {
  const auto is_needed = [&](const Term& index) {
    return std::ranges::any_of(terms, [&](const Term& term) { return term.depends_on(index); });
  };
  // From the last index on, so that each division leaves the next a smaller number.
  Term rest = flat;
  const std::ptrdiff_t first = std::ranges::find_if(indices, is_needed) - indices.begin();
  for (std::ptrdiff_t i = std::ssize(indices) - 1; i >= first; --i) {
    if (is_needed(indices[i])) block.define(indices[i], i > 0 ? remainder_of(rest, indices[i].extent()) : rest);
    rest = quotient_of(rest, indices[i].extent());
  }
}

std::string declare_parameter(CodeBlock& block, const std::string& stem, const Terms& indices, const Terms& terms) {
  if (std::ranges::none_of(terms, [&](const Term& term) { return depends_on_any(term, indices); }))
    return fmt::format("int /*{}*/", stem);
  const Term flat = indices.size() == 1 ? indices[0] : index_variable(stem + '#', count_of_all(indices));
  const std::string name = block.declare(flat);
  if (indices.size() > 1) define_indices(block, indices, flat, terms);
  return fmt::format("{} {}", block.type_of(flat), name);
}

void write_elements(CodeBlock& block, const std::vector<TensorWrite>& writes) {
  block.share(terms_of(writes));
  Strings lines;
  for (const TensorWrite& write : writes) {
    // Other values may read the tensor that an `inout` write changes, and loads under a condition wait for each other.
    const bool is_guarded = write.condition.value_or(1) != 1;
    const std::string value = block.code(
        writes.size() > 1 || is_guarded ? labelled(write.value, stem_of(write.tensor) + "_value") : write.value);
    const bool is_narrow = is_floating(write.type) && size_of(write.type) < 4;
    const std::string offset = block.code(write.offset);
    const std::string element = fmt::format("{}[{}]", block.tensor(write.tensor), offset);
    const std::string guard = is_guarded ? "if (" + block.code(*write.condition) + ") " : "";
    lines.push_back(guard + (is_narrow ? fmt::format("math::assign({}, {});", element, value)
                                       : fmt::format("{} {} {};", element, write.is_summed ? "+=" : "=", value)));
  }
  for (const std::string& line : lines) block.line("{}", line);
}

void nest_lanes(CodeBlock& outer, CodeBlock& lanes, const Term& lane, const std::string& width) {
  outer.line("#pragma unroll");
  outer.nest(fmt::format("for (int {0} = 0; {0} < {1}; ++{0})", lanes.code(lane), width), lanes);
}

void declare_result(CodeBlock& block, const RowReduction& reduction, const std::string& state) {
  const bool gives_position = find_named(reducers(), reduction.reducer)->gives_position;
  block.declare(reduction.result, gives_position ? state + ".position" : state);
  if (gives_position) block.declare(reduction.chosen_value, state + ".value");
}

Terms terms_of(const std::vector<RowReduction>& reductions) { return Fusion{.reductions = reductions}.terms(); }
Terms terms_of(const std::vector<TensorWrite>& writes) { return Fusion{.writes = writes}.terms(); }

std::string function_object_of(const std::string& reducer) {
  return fmt::format("math::{}{{}}", find_named(reducers(), reducer)->function_object);
}

}  // namespace hone
