#include "generator/cuda_lines.hpp"

#include <algorithm>

#include "formula/simplify.hpp"
#include "generator/layout.hpp"
#include "generator/product.hpp"
#include "generator/statements.hpp"

namespace hone {
namespace {

/// As a sum of indices times their strides, which do not change in a loop.
Term by_strides(const Polynomial& offset) {
  const std::map<Monomial, Polynomial> strides = strides_in(offset);
  const auto is_product = [](const auto& entry) { return entry.second.summands().size() == 1; };
  if (std::ranges::all_of(strides, is_product)) return offset.term();
  std::optional<Term> sum;
  for (const auto& [indices, stride] : strides) {
    const Term factor = stride.summands().size() > 2 ? labelled(stride.term(), "stride") : stride.term();
    const Term summand = indices.empty() ? factor : factor == 1 ? product_of(indices) : product_of(indices) * factor;
    sum = sum ? *sum + summand : summand;
  }
  return sum.value();
}

class CurriedFunction {
 public:
  CurriedFunction(CodeBlock& body, const std::vector<TensorWrite>& writes, const LineIndices& indices)
      : line_(body.inner()), element_(line_.inner()), work_{.writes = writes} {
    const Terms layers = merge_indices(work_, indices.layers);
    const Terms lines = merge_indices(work_, indices.lines);
    elements_ = merge_indices(work_, indices.elements);
    line_parameters_ = parameter(line_, "layer", layers);
    if (!indices.lines.empty()) line_parameters_ += ", " + parameter(line_, "line", lines);
    outer_ = layers;
    append(outer_, lines);
  }

  /// For an operand, which is the value of the only write. Returns the name of the function for its columns, or "".
  std::string return_value(CodeBlock& body) {
    Term value = work_.writes[0].value;
    Term condition = 1;
    if (is_masked(value)) {
      const Terms conditions = conjuncts_of(value[0]);
      condition = with_masks(conditions);
      value = without_clamps(value[1], facts_of(conditions));
    }
    value = with_line_pointers(value);
    const std::string columns = elements_.size() > 1 ? declare_columns(body, {value, condition}) : "";
    if (columns.empty()) element_parameters_ = parameter(element_, "element", elements_);
    if (condition != 1) element_.line("if (!({})) return 0.0f;", element_.code(condition));
    element_.share({value});
    element_.line("return {};", element_.code(value));
    line_.nest(fmt::format("return [=]({}) -> float", element_parameters_), element_, ";");
    return columns;
  }

  void return_score(const Term& dot) {
    element_parameters_ = parameter(element_, "key", elements_);
    element_parameters_ += ", float " + element_.declare(dot);
    element_.share({work_.writes[0].value});
    element_.line("return {};", element_.code(work_.writes[0].value));
    line_.nest(fmt::format("return [=]({}) -> float", element_parameters_), element_, ";");
  }

  void return_for_line(const std::string& pattern) {
    Strings values;
    for (const TensorWrite& write : work_.writes) values.push_back(line_.code(write.value));
    line_.line("return {};", fmt::format(fmt::runtime(pattern), join(values)));
  }

  void make_writes(const Term& sum) {
    element_parameters_ = parameter(element_, "element", elements_);
    element_parameters_ += ", float " + element_.declare(sum);
    nest_writes();
  }

  void reduce_run() {
    element_parameters_ = parameter(element_, "element", elements_);
    const std::string sums = element_.claim("sums");
    element_parameters_ += ", const float* " + sums;
    element_.is_guarded = true;
    work_.transform([&](const Term& term) {
      return rewritten(term, [&](const Term& part) {
        return part->name == ProductRuns::kTensor ? element_of(sums, part->type, part->operands) : part;
      });
    });
    nest_writes();
  }

  /// Returns its name.
  std::string declare_in(CodeBlock& body, const std::string& name) const {
    body.nest(fmt::format("const auto {} = [=]({})", name, line_parameters_), line_, ";");
    return name;
  }

 private:
  void nest_writes() {
    for (TensorWrite& write : work_.writes) {
      const Term element = from_line_pointer(element_of(write.tensor, write.type, {write.offset}), true);
      write.tensor = element->name;
      write.offset = element[0];
      write.value = with_line_pointers(write.value);
    }
    write_elements(element_, work_.writes);
    line_.nest(fmt::format("return [=]({})", element_parameters_), element_, ";");
  }

  std::string parameter(CodeBlock& block, const std::string& stem, const Terms& indices) {
    return declare_parameter(block, stem, indices, work_.terms());
  }

  /// The largest parts of an operand's index arithmetic that the column alone decides.
  void find_fields(const Term& term, const Terms& others, Terms& fields) const {
    if (!depends_on_any(term, elements_)) return;
    if (term->kind == ValueKind::integer && !depends_on_any(term, others)) return add_once(fields, term);
    for (const Term& operand : term->operands) find_fields(operand, others, fields);
  }

  /// Declares a struct of those, which the elements then take, and the function that makes one.
  std::string declare_columns(CodeBlock& body, const Terms& roots) {
    Terms others = outer_;
    for (const Term& reduction : parts_of(roots, Operation::reduction)) append(others, indices_of(reduction));
    append(others, masks_);
    Terms fields;
    for (const Term& root : roots) find_fields(root, others, fields);
    const std::string type = body.claim("Column");
    const std::string name = body.claim("column_at");
    const std::string column = element_.claim("column");
    CodeBlock members = body.inner();
    CodeBlock function = body.inner();
    const std::string depth = parameter(function, "element", elements_);
    std::set<std::string> names;
    Strings values;
    for (const Term& field : fields) {
      const std::string stem = field.is_index() ? stem_of(field->name) : field->label.empty() ? "offset" : field->label;
      const std::string member = claim_name(stem, names);
      members.line("{} {};", body.type_of(field), member);
      values.push_back(fmt::format("{}({})", body.type_of(field), function.code(labelled(field, ""))));
      element_.declare(field, column + '.' + member);
    }
    // What depends on a column belongs in the function of an element.
    for (const Term& index : elements_) {
      if (!contains(fields, index)) element_.declare(index, "");
    }
    function.line("return {}{{{}}};", type, join(values));
    body.nest("struct " + type, members, ";");
    body.nest(fmt::format("const auto {} = [=]({})", name, depth), function, ";");
    element_parameters_ = type + ' ' + column;
    return name;
  }

  /// Which taps of a window lie outside the tensor depends on the line, so each line finds that once. It has a bit for
  /// each value of each small index, and an element tests them all at once.
  Term with_masks(Terms conditions) {
    Term outside = 0;
    Term own = 0;
    std::int64_t bits = 0;
    for (const Term& index : elements_) {
      const auto is_its_own = [&](const Term& condition) {
        return parts_of({condition}, Operation::subscript).empty() &&
               std::ranges::all_of(elements_,
                                   [&](const Term& other) { return condition.depends_on(other) == (other == index); });
      };
      const std::int64_t count = index.extent().whole_constant().value_or(32);
      Terms tested;
      std::ranges::copy_if(conditions, std::back_inserter(tested), is_its_own);
      if (tested.empty() || bits + count > 31) continue;
      std::erase_if(conditions, is_its_own);
      const Term mask = declare_mask(index, conjunction_of(tested));
      const auto shifted = [](const Term& number, const Term& places) {
        return places == 0 ? number : operate(Operation::shift_left, {number, places});
      };
      outside = bits == 0 ? mask : operate(Operation::bit_or, {outside, shifted(mask, bits)});
      own = bits == 0 ? shifted(1, index) : operate(Operation::bit_or, {own, shifted(1 << bits, index)});
      bits += count;
    }
    if (bits == 0) return conjunction_of(conditions);
    const Term shared = operate(Operation::bit_and, {labelled(outside, "outside"), labelled(own, "taps")});
    conditions.push_back(operate(Operation::equal, {shared, 0}));
    return conjunction_of(conditions);
  }

  Term declare_mask(const Term& index, const Term& is_inside) {
    const std::int64_t count = *index.extent().whole_constant();
    const Term mask = masks_.emplace_back(
        result_variable(stem_of(index->name) + "_outside#", index_variable("", std::int64_t{1} << count)));
    CodeBlock test = line_.inner();
    const std::string tap = test.declare(index);
    test.line("return !({});", test.code(is_inside));
    line_.nest(fmt::format("const int {} = tile::bits_of<{}>([=](int {})", line_.declare(mask), count, tap), test,
               ");");
    return mask;
  }

  /// Only for reads that stay behind the element's test.
  Term without_clamps(const Term& value, const std::vector<Polynomial>& facts) const {
    return rewritten(value, [&](const Term& read) {
      if (!read.is(Operation::subscript) || !parts_of({read[0]}, Operation::subscript).empty()) return read;
      const Term offset = simplified(read[0], facts);
      return depends_on_any(offset, elements_) ? element_of(read->name, read->type, {offset}) : read;
    });
  }

  Term with_line_pointers(const Term& value) {
    Terms serial;
    for (const Term& reduction : parts_of({value}, Operation::reduction)) append(serial, indices_of(reduction));
    return rewritten(value, [&](const Term& part) {
      return part.is(Operation::subscript) && !depends_on_any(part, serial)
                 ? from_line_pointer(part, work_.writes[0].tensor.empty())
                 : part;
    });
  }

  /// The same element, from a pointer that has moved by as much of the offset as the line decides. A hot one is kept
  /// whole in registers, at the price that the compiler no longer knows what it cannot alias.
  Term from_line_pointer(const Term& element, bool is_hot) {
    Polynomial start;
    const Polynomial offset = element[0];
    for (const auto& [monomial, coefficient] : offset.summands()) {
      const auto varies = [&](const Term& atom) {
        return depends_on_any(atom, elements_) || !parts_of({atom}, Operation::subscript).empty();
      };
      if (std::ranges::none_of(monomial, varies)) start.add(monomial, coefficient);
    }
    if (start.constant() || start == offset) return element;
    std::string& pointer = pointers_[element_of(element->name, element->type, {start.term()})];
    if (pointer.empty()) {
      const std::string place = line_.code(by_strides(start));
      pointer = line_.claim(stem_of(element->name) + "_line");
      const std::string address = fmt::format("&{}[{}]", line_.tensor(element->name), place);
      line_.line("auto* const {} = {};", pointer, is_hot ? "tile::opaque(" + address + ')' : address);
    }
    return element_of(pointer, element->type, {by_strides(offset - start)});
  }

  CodeBlock line_;
  CodeBlock element_;
  Fusion work_;
  /// The indices of layers and lines.
  Terms outer_;
  Terms elements_;
  Terms masks_;
  std::string line_parameters_;
  std::string element_parameters_;
  /// By the element that they point to.
  std::map<Term, std::string> pointers_;
};

}  // namespace

Terms LineIndices::all() const {
  Terms indices = layers;
  append(indices, lines);
  append(indices, elements);
  return indices;
}

DeviceFunction add_operand(KernelFile& file, const std::string& stem, const Term& value, const LineIndices& indices) {
  CodeContext context = file.new_context();
  CodeBlock body(context);
  const std::string name = body.claim("line_at");
  CurriedFunction function(body, {{.value = converted(value, Type::f64)}}, indices);
  const std::string columns = function.return_value(body);
  function.declare_in(body, name);
  Strings arguments;
  for (const Terms* some : {&indices.layers, &indices.lines, &indices.elements})
    arguments.push_back(body.code(count_of_all(*some)));
  arguments.push_back(name);
  if (!columns.empty()) arguments.push_back(columns);
  const bool is_transposed = is_contiguous_along(value, indices.lines) && !is_contiguous_along(value, indices.elements);
  body.line("return tile::operand<tile::Fastest::{}>({});", is_transposed ? "row" : "col", join(arguments));
  return file.add_device_function(stem, "An operand, with a row for each line and what is summed over along it.",
                                  context, body);
}

std::string declare_epilogue(CodeBlock& body, const std::vector<TensorWrite>& writes, const Term& sum,
                             const LineIndices& indices) {
  const std::string name = body.claim("finish");
  CurriedFunction function(body, writes, indices);
  function.make_writes(sum);
  return function.declare_in(body, name);
}

std::string declare_reduction(CodeBlock& body, const std::vector<TensorWrite>& writes, const LineIndices& indices) {
  const std::string name = body.claim("reduce");
  CurriedFunction function(body, writes, indices);
  function.reduce_run();
  return function.declare_in(body, name);
}

std::string declare_score(CodeBlock& body, const Term& score, const Term& dot, const LineIndices& indices) {
  const std::string name = body.claim("score");
  CurriedFunction function(body, {{.value = score}}, indices);
  function.return_score(dot);
  return function.declare_in(body, name);
}

std::string declare_for_line(CodeBlock& body, const std::string& stem, const std::string& pattern, const Terms& values,
                             const LineIndices& indices) {
  const std::string name = body.claim(stem);
  std::vector<TensorWrite> writes;
  for (const Term& value : values) writes.push_back({.value = value});
  CurriedFunction function(body, writes, indices);
  function.return_for_line(pattern);
  return function.declare_in(body, name);
}

}  // namespace hone
