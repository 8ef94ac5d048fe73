#include "generator/matvec.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/graph.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

bool is_row_reduction(const Assignment& line) {
  return line.value.is(Operation::reduction) && !line.scan && indices_of(line.value).size() == 1 &&
         !is_serial_reduction(line);
}

class StatisticsRepeater {
 public:
  explicit StatisticsRepeater(const std::string& precision) : precision_(precision) {}

  std::vector<Assignment> lines;
  bool has_changed = false;

  void add(Assignment line) {
    const bool is_sum = is_row_reduction(line) && line.value->name == "sum" && line.value->kind == ValueKind::real;
    const Term body = is_sum ? with_own_statistics(body_of(line.value), line) : 0;
    if (is_sum && body != body_of(line.value)) {
      has_changed = true;
      line.value = with_factors_outside(line, without_roundings(body));
    }
    lines.push_back(line);
  }

 private:
  Term with_own_statistics(const Term& value, const Assignment& sum) {
    const Term along = indices_of(sum.value)[0];
    return rewritten(value, [&](const Term& part) {
      const Assignment* source = part.is(Operation::subscript) ? find_named(lines, part->name) : nullptr;
      const auto is_shared = [&](const Term& index) { return index.extent() != 1 && !part.depends_on(index); };
      if (source == nullptr || !is_row_reduction(*source) || part.depends_on(along) ||
          std::ranges::none_of(sum.indices, is_shared) ||
          !(Polynomial(indices_of(source->value)[0].extent()) == along.extent()))
        return part;
      std::string& name = copies_[{part, extents_of(sum.indices)}];
      if (name.empty()) {
        name = source->name + '#' + sum.name;
        const Term statistic = substituted(substituted(source->value, indices_of(source->value), {along}),
                                           source->indices, part->operands);
        Assignment copy = assignment_of(name, sum.indices, with_own_statistics(simplified(statistic), sum));
        copy.is_repeated = true;
        lines.push_back(copy);
      }
      return element_of(name, part->type, sum.indices);
    });
  }

  /// The task's precision lets a kernel leave those out.
  Term without_roundings(const Term& value) const {
    return rewritten(value, [&](const Term& part) {
      const bool rounds = part.is(Operation::convert) && part[0]->kind == ValueKind::real;
      return rounds && (to_string(part->type) == precision_ || part->type == Type::f32) ? part[0] : part;
    });
  }

  Term with_factors_outside(const Assignment& sum, const Term& body) {
    const Terms along = indices_of(sum.value);
    std::optional<Term> sides[2];
    for (const Term& factor : factors_of(body)) {
      std::optional<Term>& side = sides[factor.depends_on(along[0]) ? 1 : 0];
      side = side ? *side * factor : factor;
    }
    if (!sides[0] || !sides[1]) return reduction_of("sum", along, body);
    lines.push_back(assignment_of("dot#" + sum.name, sum.indices, reduction_of("sum", along, *sides[1])));
    return lines.back().element(sum.indices) * *sides[0];
  }

  const std::string& precision_;
  /// By the read that they replace, and the extents of the rows.
  std::map<std::pair<Term, Terms>, std::string> copies_;
};

}  // namespace

bool repeat_statistics(std::vector<Assignment>& assignments, const std::string& precision) {
  StatisticsRepeater repeater(precision);
  for (const Assignment& line : assignments) repeater.add(line);
  assignments = repeater.lines;
  return repeater.has_changed;
}

}  // namespace hone
