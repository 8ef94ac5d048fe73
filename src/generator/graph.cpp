#include "generator/graph.hpp"

#include <algorithm>

#include "formula/functions.hpp"
#include "formula/simplify.hpp"
#include "generator/product.hpp"

namespace hone {
namespace {

/// The operations that inlining one value may add to another.
constexpr std::size_t kMostInlined = 1500;

constexpr std::int64_t kLargestWindow = 256;

/// A wider one is a row of its own, such as a block of values that share a scale.
constexpr std::int64_t kWidestWindow = 16;

std::vector<Assignment> without_unread(const std::vector<Assignment>& assignments) {
  std::vector<Assignment> needed;
  for (std::size_t left = assignments.size(); left > 0; --left) {
    const Assignment& last = assignments[left - 1];
    if (last.is_output || !reads_of(last.name, needed).empty()) needed.insert(needed.begin(), last);
  }
  return needed;
}

void replace_reads(Assignment& reader, const std::string& tensor, const std::function<Term(const Terms&)>& element) {
  reader.value = simplified(rewritten(reader.value, [&](const Term& part) {
    return part.is(Operation::subscript) && part->name == tensor ? element(part->operands) : part;
  }));
}

void inline_into(Assignment& reader, const Assignment& source) {
  replace_reads(reader, source.name, [&](const Terms& subscripts) {
    const Term value = substituted(source.value, source.indices, subscripts);
    return value->label.empty() ? labelled(value, stem_of(source.name)) : value;
  });
}

/// Whether it is the x of `x - max(x)` or `x - mean(x)`. Every pass that computes it must then round it alike.
bool is_centred(const Assignment& source, const std::vector<Assignment>& assignments) {
  const auto is_source = [&](const Term& term) { return term.is(Operation::subscript) && term->name == source.name; };
  bool is_reduced = false;
  bool is_minuend = false;
  for (const Assignment& reader : assignments) {
    is_reduced = is_reduced || (reader.value.is(Operation::reduction) && is_source(body_of(reader.value)));
    for (const Term& difference : parts_of({reader.value}, Operation::subtract))
      is_minuend = is_minuend || is_source(difference[0]);
  }
  return is_reduced && is_minuend && !source.scan && source.value->kind == ValueKind::real;
}

/// A compiler may fuse a product with a sum in one pass and not in another. It cannot once 0 has been added.
void round_centred_products(std::vector<Assignment>& assignments) {
  const std::vector<Assignment> original = assignments;
  std::vector<Assignment> rounded;
  for (std::size_t left = assignments.size(); left > 0; --left) {
    Assignment& source = assignments[left - 1];
    if (source.scan || source.value.is(Operation::reduction)) continue;
    if (!is_centred(source, original) && reads_of(source.name, rounded).empty()) continue;
    source.value = rewritten(source.value, [](const Term& part) {
      const bool is_product =
          part->kind == ValueKind::real && (part.is(Operation::multiply) || part.is(Operation::divide));
      return is_product && part->varies ? operate(Operation::add, {part, real_constant(0)}) : part;
    });
    rounded.push_back(source);
  }
}

void inline_pointwise(std::vector<Assignment>& assignments) {
  for (auto source = assignments.begin(); source != assignments.end(); ++source) {
    if (source->is_kept || source->scan || source->value.is(Operation::reduction)) continue;
    const std::size_t size = parts_of({source->value}).size();
    for (auto reader = source + 1; reader != assignments.end(); ++reader) {
      const std::size_t reads = reads_of(source->name, {*reader}).size();
      const bool is_small = reads * size <= kMostInlined && source->value->height <= Formula::kDeepestValue;
      if (reads > 0 && is_small) inline_into(*reader, *source);
    }
  }
}

/// Whether a product that is read like that is still one in the reader's indices, and the only reduction there.
bool can_be_epilogue(const Assignment& reader, const Term& read) {
  return !reader.scan && parts_of({reader.value}, Operation::reduction).empty() && is_regular(read);
}

/// A window or a product is computed where it is needed, if that is only once.
void inline_serial_reductions(std::vector<Assignment>& assignments, bool isolates_products) {
  for (const Assignment& source : assignments) {
    if (source.is_kept || !is_serial_reduction(source)) continue;
    const auto [reader, read] = sole_read(source.name, assignments);
    if (reader == nullptr || is_serial_reduction(*reader)) continue;
    if (isolates_products && has_product(source.value, source.indices) && !can_be_epilogue(*reader, read)) continue;
    Terms indices = reader->indices;
    if (reader->value.is(Operation::reduction)) append(indices, indices_of(reader->value));
    const auto is_repeated = [&read = read](const Term& index) {
      return !read.depends_on(index) && index.extent() != 1;
    };
    if (std::ranges::any_of(indices, is_repeated)) continue;
    inline_into(*reader, source);
  }
}

/// A reduction along rows that are then moved, as by a transposition or a roll, is taken over the moved rows. Its reader
/// can then join it.
void align_reductions(std::vector<Assignment>& assignments) {
  for (std::size_t left = assignments.size(); left > 0; --left) {
    Assignment& source = assignments[left - 1];
    const Terms reads = reads_of(source.name, assignments);
    if (!source.value.is(Operation::reduction) || source.scan || source.is_kept || source.is_repeated ||
        is_serial_reduction(source) || reads.size() != 1 || !parts_of(reads[0]->operands, Operation::subscript).empty())
      continue;
    const Term& read = reads[0];
    const auto has_read = [&](const Assignment& reader) { return !reads_of(source.name, {reader}).empty(); };
    const Assignment& reader = *std::ranges::find_if(assignments.rbegin(), assignments.rend(), has_read);
    Terms rows = reader.indices;
    std::erase_if(rows, [&](const Term& index) { return !read.depends_on(index); });
    const auto is_outside = [&](const Term& part) { return part.is_index() && !contains(rows, part); };
    const auto runs_along_memory = [&](const Term& element) {
      return !element->operands.empty() && element->operands.back() == indices_of(source.value).back();
    };
    if (rows == read->operands || std::ranges::any_of(parts_of({read}), is_outside) ||
        depends_on_any(source.value, rows) ||
        !(Polynomial(product_of(extents_of(rows))) == product_of(extents_of(source.indices))) ||
        std::ranges::none_of(parts_of({source.value}, Operation::subscript), runs_along_memory))
      continue;
    source.value = simplified(substituted(source.value, source.indices, read->operands));
    source.indices = rows;
    for (Assignment& other : assignments)
      replace_reads(other, source.name, [&](const Terms&) { return source.element(rows); });
  }
}

/// A scan that is read backwards, or some places later, becomes one that is read in place.
void align_scans(std::vector<Assignment>& assignments) {
  for (Assignment& source : assignments) {
    const auto [reader, read] = source.scan ? sole_read(source.name, assignments) : std::pair<Assignment*, Term>();
    if (reader == nullptr) continue;
    const Term own = source.indices.back();
    const Term& last = read->operands.back();
    const Polynomial place = last.is(Operation::clamp) ? last[0] : last;
    for (const Term& index : reader->indices) {
      const std::optional<std::int64_t> delay = (Polynomial(index) - place).constant();
      const bool is_mirrored = place + index + 1 == own.extent() && Polynomial(index.extent()) == own.extent();
      const bool is_delayed =
          delay > 0 && !source.scan->is_reversed && is_nonnegative(Polynomial(own.extent()) + *delay - index.extent());
      if (!is_mirrored && !is_delayed) continue;
      const Assignment original = source;
      const Term along = source.indices.back() = index_variable(own->name + "'", index.extent());
      const Term moved = substituted(original.value, {own}, {substituted(last, {index}, {along})});
      const Term identity = find_named(reducers(), source.scan->reducer)->identity(moved->kind);
      source.value = simplified(is_mirrored ? moved : chosen(is_below(along, *delay), identity, moved));
      source.scan->is_reversed = source.scan->is_reversed != is_mirrored;
      replace_reads(*reader, source.name, [&](Terms subscripts) {
        subscripts.back() = 0;
        const Term first = substituted(original.value, original.indices, subscripts);
        subscripts.back() = index;
        return is_mirrored ? source.element(subscripts)
                           : chosen(is_below(index, *delay), first, source.element(subscripts));
      });
      break;
    }
  }
}

bool is_product(const Assignment& assignment) {
  return !assignment.scan && assignment.value.is(Operation::reduction) &&
         has_product(assignment.value, assignment.indices);
}

/// Whether only products read a line, which reads one product that nothing else does, and no other line.
bool lies_between_products(const Assignment& line, std::vector<Assignment>& assignments) {
  int sources = 0;
  for (const Assignment& other : assignments) {
    if (!reads_of(line.name, {other}).empty() && !is_product(other)) return false;
    if (reads_of(other.name, {line}).empty()) continue;
    const auto [reader, read] = sole_read(other.name, assignments);
    if (!is_product(other) || reader == nullptr || !can_be_epilogue(line, read)) return false;
    ++sources;
  }
  return sources == 1;
}

}  // namespace

std::vector<Assignment> needed_assignments(const Formula& formula) {
  std::vector<Assignment> assignments = formula.assignments;
  for (Assignment& assignment : assignments) assignment.value = simplified(assignment.value);
  round_centred_products(assignments);
  return without_unread(assignments);
}

bool may_centre_a_quotient(const Formula& formula) {
  bool divides = false;
  for (const Assignment& assignment : formula.assignments) {
    for (const Term& quotient : parts_of({assignment.value}, Operation::divide))
      divides = divides || (quotient[1]->varies && quotient[0] != real_constant(1));
    if (divides && is_centred(assignment, formula.assignments)) return true;
  }
  return false;
}

std::vector<Assignment> with_pointwise_inlined(std::vector<Assignment> assignments) {
  inline_pointwise(assignments);
  return without_unread(assignments);
}

std::optional<Scatter> scatter_in(const Assignment& product, std::vector<Assignment>& assignments) {
  if (product.is_output || product.scan || !product.value.is(Operation::reduction) ||
      !has_product(product.value, product.indices))
    return std::nullopt;
  const auto [reader, read] = sole_read(product.name, assignments);
  return reader != nullptr ? scatter_of(product, read, *reader) : std::nullopt;
}

std::vector<Assignment> with_scatters_kept(std::vector<Assignment> assignments) {
  std::vector<Assignment> merged = with_pointwise_inlined(assignments);
  for (const Assignment& product : assignments) {
    const std::optional<Scatter> scatter = scatter_in(product, assignments);
    const Assignment* later = find_named(merged, product.name);
    if (scatter && later != nullptr && !scatter_in(*later, merged))
      sole_read(product.name, assignments).first->is_kept = true;
  }
  return assignments;
}

std::vector<Assignment> with_rounded_operands_kept(std::vector<Assignment> assignments) {
  if (std::ranges::count_if(assignments, is_product) < 2) return assignments;
  for (Assignment& line : assignments) {
    const Type type = line.value->type;
    if (line.is_output || line.is_kept || line.scan || !line.value.is(Operation::convert)) continue;
    if (type != Type::bf16 && type != Type::f16) continue;
    line.is_kept = true;
    std::vector<Assignment> merged = with_pointwise_inlined(assignments);
    const Assignment* kept = find_named(merged, line.name);
    line.is_kept = kept != nullptr && lies_between_products(*kept, merged);
    if (!line.is_kept) continue;
    line.type = type;
    for (Assignment& reader : assignments)
      replace_reads(reader, line.name, [&](const Terms& subscripts) { return line.element(subscripts); });
  }
  return assignments;
}

std::vector<Assignment> inlined(std::vector<Assignment> assignments, bool isolates_products) {
  assignments = with_pointwise_inlined(assignments);
  align_scans(assignments);
  align_reductions(assignments);
  inline_serial_reductions(assignments, isolates_products);
  return without_unread(assignments);
}

bool is_serial_reduction(const Assignment& assignment) {
  if (!assignment.value.is(Operation::reduction) || assignment.scan || assignment.is_repeated) return false;
  if (assignment.is_output) return true;
  const Terms reduced = indices_of(assignment.value);
  bool slides = false;
  bool reads_once = false;
  for (const Term& read : parts_of({assignment.value}, Operation::subscript)) {
    if (!depends_on_any(read, reduced)) continue;
    for (const Term& subscript : read->operands)
      slides = slides || (depends_on_any(subscript, reduced) && depends_on_any(subscript, assignment.indices));
    reads_once = reads_once || std::ranges::all_of(assignment.indices, [&](const Term& index) {
                   return read.depends_on(index) || index.extent() == 1;
                 });
  }
  const std::optional<std::int64_t> size = Polynomial(product_of(extents_of(reduced))).constant();
  const bool is_window = slides && size && size <= kLargestWindow && reduced.back()->span.high < kWidestWindow;
  return is_window || size == 1 || (!reads_once && !assignment.indices.empty()) ||
         has_product(assignment.value, assignment.indices);
}

std::pair<Assignment*, Term> sole_read(const std::string& tensor, std::vector<Assignment>& assignments) {
  const Terms reads = reads_of(tensor, assignments);
  const auto has_read = [&](const Assignment& reader) { return !reads_of(tensor, {reader}).empty(); };
  if (reads.size() != 1 || std::ranges::count_if(assignments, has_read) != 1) return {};
  return {&*std::ranges::find_if(assignments, has_read), reads.front()};
}

Terms reads_of(const std::string& tensor, const std::vector<Assignment>& assignments) {
  Terms values;
  for (const Assignment& assignment : assignments) values.push_back(assignment.value);
  Terms reads = parts_of(values, Operation::subscript);
  std::erase_if(reads, [&](const Term& read) { return read->name != tensor; });
  return reads;
}

}  // namespace hone
