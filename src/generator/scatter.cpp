#include "generator/scatter.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

/// The subscript `(index + shift) // stride`.
struct Interleaving {
  Term index;
  std::int64_t shift = 0;
  std::int64_t stride = 1;
};

std::optional<Interleaving> interleaving_in(const Term& subscript, const Terms& indices) {
  for (const Term& quotient : parts_of({subscript}, Operation::floor_divide)) {
    const std::optional<std::int64_t> stride = quotient[1].whole_constant();
    const std::optional<std::int64_t> steps = (Polynomial(subscript) - quotient).constant();
    for (const Term& index : stride > 1 && steps ? indices : Terms()) {
      if (const std::optional<std::int64_t> shift = (Polynomial(quotient[0]) - index).constant())
        return Interleaving{index, *shift + *steps * *stride, *stride};
    }
  }
  return std::nullopt;
}

/// Of two factors that are both zero where a condition fails, the one that moves with `step` loses it.
Term without_shared_conditions(const Term& sum, const Term& step) {
  Terms factors = factors_of(body_of(sum));
  if (factors.size() != 2 || !std::ranges::all_of(factors, is_masked)) return sum;
  std::ranges::sort(factors, {}, [&](const Term& factor) { return factor.depends_on(step); });
  Terms kept = conjuncts_of(factors[1][0]);
  std::erase_if(kept, [&](const Term& condition) { return contains(conjuncts_of(factors[0][0]), condition); });
  const Term windows = kept.empty() ? factors[1][1] : chosen(conjunction_of(kept), factors[1][1], factors[1][2]);
  return reduction_of("sum", indices_of(sum), windows * factors[0]);
}

}  // namespace

std::optional<Scatter> scatter_of(const Assignment& product, const Term& read, const Assignment& reader) {
  if (reader.scan || !parts_of({reader.value}, Operation::reduction).empty()) return std::nullopt;
  Scatter scatter{reader, reader.indices};
  Terms phases;
  Terms steps;
  Terms conditions;
  Terms nearest = reader.indices;
  for (std::size_t dimension = 0; dimension < read->operands.size(); ++dimension) {
    const std::optional<Interleaving> found = interleaving_in(read[dimension], scatter.line.indices);
    if (!found) continue;
    const auto& [index, shift, stride] = *found;
    steps.push_back(index_variable(index->name + "#step", product.indices[dimension].extent()));
    phases.push_back(index_variable("phase#" + index->name, stride));
    const Term place = simplified(stride * steps.back() + phases.back() - shift);
    std::ranges::replace(scatter.subscripts, index, place);
    std::ranges::replace(nearest, index, clamped(place, index.extent()));
    std::erase(scatter.line.indices, index);
    append(conditions, {operate(Operation::at_least, {place, 0}), is_below(place, index.extent())});
  }
  const Term regular = simplified(substituted(read, reader.indices, scatter.subscripts));
  const auto is_repeated = [&](const Term& index) { return !read.depends_on(index) && index.extent() != 1; };
  if (steps.empty() || !is_regular(regular) || std::ranges::any_of(reader.indices, is_repeated)) return std::nullopt;
  append(scatter.line.indices, phases);
  append(scatter.line.indices, steps);
  const Term result = result_variable("scattered#", read);
  const Term sum =
      substituted(without_shared_conditions(product.value, product.indices.back()), product.indices, regular->operands);
  scatter.line.value =
      substituted(substituted(substituted(reader.value, {read}, {result}), reader.indices, nearest), {result}, {sum});
  scatter.condition = simplified(conjunction_of(conditions));
  return has_product(simplified(scatter.line.value), scatter.line.indices) ? std::optional(scatter) : std::nullopt;
}

}  // namespace hone
