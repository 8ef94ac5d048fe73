#include "formula/reference.hpp"

#include <algorithm>

#include "base/embedded.hpp"
#include "formula/code.hpp"
#include "formula/functions.hpp"
#include "formula/simplify.hpp"

namespace hone {
namespace {

/// A reduction or a scan that can be longer is done in parts, so that a GPU has many work items.
constexpr std::int64_t kLongestLoop = 65536;
constexpr std::int64_t kPartLength = 1024;

Terms followed_by(Terms first, const Terms& more) {
  append(first, more);
  return first;
}

/// The parts of a run of `length` elements, and the elements of one part.
struct PartIndices {
  explicit PartIndices(const Term& length)
      : size(simplified(operate(Operation::max, {operate(Operation::min, {length, kPartLength}), 1}))),
        part(index_variable("part#", simplified(operate(Operation::max, {quotient_up(length, size), 1})))),
        within(index_variable("within#", size)),
        place(part * size + within),
        exists(is_below(place, length)) {}

  Term size, part, within, place, exists;
};

std::vector<Assignment> reduction_in_parts(const Assignment& whole) {
  const Reducer& reducer = reducer_of(whole.value);
  const Terms indices = indices_of(whole.value);
  const Term length = product_of(extents_of(indices));
  const auto body_at = [&](const Term& place) {
    return substituted(body_of(whole.value), indices, subscripts_at(clamped(place, length), extents_of(indices)));
  };
  const PartIndices parts(length);
  const Term body = chosen(parts.exists, body_at(parts.place), reducer.identity(body_of(whole.value)->kind));
  const Term of_part = reduction_of(reducer.name, {parts.within}, body);
  const Assignment partial = assignment_of(whole.name + "_parts", followed_by(whole.indices, {parts.part}),
                                           reducer.gives_position ? parts.part * parts.size + of_part : of_part);
  const Term result = partial.element(partial.indices);
  Assignment total = whole;
  total.value = reduction_of(reducer.name, {parts.part}, reducer.gives_position ? body_at(result) : result);
  if (reducer.gives_position) total.value = partial.element(followed_by(whole.indices, {total.value}));
  return {partial, total};
}

std::vector<Assignment> scan_in_parts(const Assignment& whole) {
  const Reducer& reducer = *find_named(reducers(), whole.scan->reducer);
  const Terms outer(whole.indices.begin(), whole.indices.end() - 1);
  const Term& index = whole.indices.back();
  const auto mirrored = [&](const Term& place) { return whole.scan->is_reversed ? index.extent() - 1 - place : place; };
  const PartIndices parts(index.extent());
  const Term identity = reducer.identity(whole.value->kind);
  const Term value = substituted(whole.value, {index}, {clamped(mirrored(parts.place), index.extent())});
  const Assignment local{whole.name + "_parts", whole.type, followed_by(outer, {parts.part, parts.within}),
                         chosen(parts.exists, value, identity), Scan{reducer.name}};
  const Assignment totals{whole.name + "_totals", whole.type, followed_by(outer, {parts.part}),
                          local.element(followed_by(outer, {parts.part, parts.size - 1})), Scan{reducer.name}};
  const Term part = quotient_of(mirrored(index), parts.size);
  const Term before = totals.element(followed_by(outer, {clamped(part - 1, parts.part.extent())}));
  const Term own = local.element(followed_by(outer, {part, remainder_of(mirrored(index), parts.size)}));
  const Term result = operate(reducer.operation, {chosen(is_below(0, part), before, identity), own});
  return {local, totals, {whole.name, whole.type, whole.indices, result}};
}

std::string in_any_order(const std::string& result, const std::string& reducer, const Term& value,
                         const std::string& place) {
  const bool rounds = reducer == "sum" && value->kind == ValueKind::real;
  return rounds ? fmt::format("math::in_any_order({}, {})", result, place) : result;
}

class ReferenceWriter {
 public:
  ReferenceWriter(const Formula& formula, const TaskInterface& task) : task_(task), extents_(formula.extents) {
    for (const std::string& name : task.number_names()) context_.reserved.insert(name);
    for (const Argument& tensor : task.tensors()) types_[*context_.reserved.insert(tensor.name).first] = tensor.type;
  }

  void add(const Assignment& assignment) {
    extents_[assignment.name] = extents_of(assignment.indices);
    if (!assignment.is_output) add_scratch(assignment);
    context_.used.clear();
    CodeBlock body(context_);
    Strings each;
    Strings parameters;
    for (const Term& index : assignment.indices) {
      if (assignment.scan && index == assignment.indices.back()) break;
      parameters.push_back(body.type_of(index) + ' ' + body.declare(index));
      each.push_back(fmt::format("{} < {}", body.code(index), to_string(index.extent())));
    }
    const Term value = with_offsets(assignment.value);
    const Term offset = offset_of(assignment.indices, extents_of(assignment.indices));
    body.share({value});
    assignment.scan
        ? write_scan(body, assignment, offset, value)
        : write_store(body, assignment, offset,
                      in_any_order(body.code(value), value.is(Operation::reduction) ? value->name : "", value, "0"));
    for (const std::string& name : context_.used) parameters.push_back(parameter(name));
    functions_ += fmt::format("\n// hone: each {}\nvoid hone_assign_{}({}) {{\n{}}}\n",
                              each.empty() ? "hone_only < 1" : join(each), ++count_, join(parameters), body.text());
  }

  std::string text() const { return scratch_ + std::string(shipped("src/formula/reference_prelude.hpp")) + functions_; }

 private:
  void add_scratch(const Assignment& assignment) {
    const std::string name = context_.renamed[assignment.name] =
        claim_name(stem_of(assignment.name), context_.reserved);
    types_[assignment.name] = assignment.type;
    scratch_ += fmt::format("// hone: scratch {} {}[max(1, {})]\n",
                            is_floating(assignment.type) ? "real" : to_string(assignment.type), name,
                            to_string(product_of(extents_of(assignment.indices))));
  }

  Term with_offsets(const Term& value) const {
    return rewritten(value, [&](const Term& part) {
      if (!part.is(Operation::subscript)) return part;
      return element_of(part->name, part->type, {offset_of(part->operands, extents_.at(part->name))});
    });
  }

  static void write_store(CodeBlock& block, const Assignment& assignment, const Term& offset,
                          const std::string& value) {
    const std::string place = block.code(offset);
    block.line("{}[{}] = {};", block.tensor(assignment.name), place, value);
  }

  static void write_scan(CodeBlock& block, const Assignment& assignment, const Term& offset, const Term& value) {
    const Term& index = assignment.indices.back();
    const Term step = index_variable("step#", index.extent());
    const std::string running = block.start_reduction(assignment.scan->reducer, "running", value, step);
    CodeBlock body = block.inner();
    const std::string header = block.loop_over(step, body);
    body.define(index, assignment.scan->is_reversed ? index.extent() - 1 - step : step);
    body.accumulate(assignment.scan->reducer, running, value, step);
    write_store(body, assignment, offset, in_any_order(running, assignment.scan->reducer, value, body.code(step)));
    block.nest(header, body);
  }

  std::string parameter(const std::string& name) {
    if (const auto tensor = types_.find(name); tensor != types_.end()) {
      const Type type = tensor->second;
      return fmt::format("{}* {}", is_floating(type) ? "real" : c_name(type),
                         context_.renamed.contains(name) ? context_.renamed[name] : name);
    }
    const Argument* scalar = find_named(task_.arguments, name);
    return (scalar != nullptr && is_floating(scalar->type) ? "real " : "long ") + name;
  }

  const TaskInterface& task_;
  std::map<std::string, Terms> extents_;
  std::map<std::string, Type> types_;
  CodeContext context_{.real = "real", .is_reference = true};
  std::string scratch_;
  std::string functions_;
  int count_ = 0;
};

}  // namespace

std::string reference_source(const Formula& formula, const TaskInterface& task) {
  ReferenceWriter writer(formula, task);
  for (const Assignment& assignment : formula.assignments) {
    std::vector<Assignment> steps = {assignment};
    const Term& value = assignment.value;
    if (assignment.scan && assignment.indices.back()->span.high > kLongestLoop) {
      steps = scan_in_parts(assignment);
    } else if (value.is(Operation::reduction) && product_of(extents_of(indices_of(value)))->span.high > kLongestLoop) {
      steps = reduction_in_parts(assignment);
    }
    for (const Assignment& step : steps) writer.add(step);
  }
  return writer.text();
}

}  // namespace hone
