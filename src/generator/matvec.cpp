#include "generator/matvec.hpp"

#include <algorithm>
#include <numeric>

#include "formula/simplify.hpp"
#include "generator/graph.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

bool is_row_reduction(const Assignment& line) {
  return line.value.is(Operation::reduction) && !line.scan && indices_of(line.value).size() == 1 &&
         !is_serial_reduction(line);
}

bool is_row_sum(const Assignment& line) {
  return is_row_reduction(line) && line.value->name == "sum" && line.value->kind == ValueKind::real;
}

/// The index of the matrix's rows, if the line multiplies a fixed number of them by one vector.
std::optional<Term> matrix_row_of(const Assignment& line) {
  Terms rows = line.indices;
  std::erase_if(rows, [](const Term& index) { return index.extent() == 1; });
  if (!is_row_sum(line) || rows.size() != 1 || !rows[0].extent().whole_constant()) return std::nullopt;
  const bool reads_vector = std::ranges::any_of(parts_of({line.value}, Operation::subscript), [&](const Term& read) {
    return read.depends_on(indices_of(line.value)[0]) && !read.depends_on(rows[0]);
  });
  return reads_vector ? std::optional(rows[0]) : std::nullopt;
}

/// For the matrices whose rows have this length; or 0, if a team would need too many registers for them.
std::int64_t band_height(const std::vector<Assignment>& lines, const Term& length) {
  constexpr std::int64_t kFewestBands = 4, kMostBands = 10, kFewestTeams = 1024;
  std::int64_t height = 0;
  std::int64_t rows = 0;
  for (const Assignment& line : lines) {
    const std::optional<Term> row = matrix_row_of(line);
    if (!row || indices_of(line.value)[0].extent() != length) continue;
    height = std::gcd(height, *row->extent().whole_constant());
    rows += *row->extent().whole_constant();
  }
  while (rows < kFewestBands * height && height % 2 == 0 && height / 2 >= kFewestTeams) height /= 2;
  return rows <= kMostBands * height ? height : 0;
}

/// A line for each band, and then the line itself as their concatenation.
void add_bands(std::vector<Assignment>& lines, Assignment line, const Term& row, std::int64_t height) {
  const Term within = index_variable(row->name + "#band", height);
  Terms indices = line.indices;
  std::ranges::replace(indices, row, within);
  std::optional<Term> whole;
  for (std::int64_t top = 0; top < *row.extent().whole_constant(); top += height) {
    const Term value = simplified(substituted(line.value, {row}, {within + top}));
    const Assignment& band = lines.emplace_back(assignment_of(fmt::format("{}#{}", line.name, top), indices, value));
    const Term element = substituted(band.element(indices), {within}, {clamped(row - top, height)});
    whole = whole ? chosen(is_below(row, top), *whole, element) : element;
  }
  line.value = *whole;
  lines.push_back(line);
}

class StatisticsRepeater {
 public:
  explicit StatisticsRepeater(const std::string& precision) : precision_(precision) {}

  std::vector<Assignment> lines;
  bool has_changed = false;

  void add(Assignment line) {
    const bool is_sum = is_row_sum(line);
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

bool cut_into_bands(std::vector<Assignment>& assignments) {
  std::vector<Assignment> lines;
  for (const Assignment& line : assignments) {
    const std::optional<Term> row = matrix_row_of(line);
    const std::int64_t height = row ? band_height(assignments, indices_of(line.value)[0].extent()) : 0;
    height == 0 || row->extent() == height ? lines.push_back(line) : add_bands(lines, line, *row, height);
  }
  if (lines.size() == assignments.size()) return false;
  assignments = with_pointwise_inlined(lines);
  return true;
}

bool repeat_statistics(std::vector<Assignment>& assignments, const std::string& precision) {
  StatisticsRepeater repeater(precision);
  for (const Assignment& line : assignments) repeater.add(line);
  assignments = repeater.lines;
  return repeater.has_changed;
}

}  // namespace hone
