#include "backend/operands.hpp"

#include <algorithm>
#include <utility>

namespace hone {
namespace {

using Kind = Parameter::Kind;
using OperandKind = LaunchPlan::Operand::Kind;

constexpr int kMapBytes = 128;

Parameter parameter_of_type(Type type) {
  if (type == Type::boolean) return {Kind::boolean, 1};
  if (is_floating(type)) return {size_of(type) >= 4 ? Kind::floating : Kind::other, size_of(type)};
  return {is_signed(type) ? Kind::integer : Kind::natural, size_of(type)};
}

std::optional<Type> type_of(const Parameter& parameter) {
  for (const std::string& name : type_names()) {
    const Type type = parse_type(name).value();
    const Parameter own = parameter_of_type(type);
    if (own.kind != Kind::other && own.kind == parameter.kind && own.size == parameter.size) return type;
  }
  return std::nullopt;
}

std::string describe(const Parameter& parameter) {
  if (parameter.kind == Kind::pointer) return "a pointer";
  const std::optional<Type> type = type_of(parameter);
  return type ? "of type " + to_string(*type) : fmt::format("a class of {}", count_of(parameter.size, "byte"));
}

std::size_t rounded_up(std::size_t bytes, int alignment) { return (bytes + alignment - 1) / alignment * alignment; }

class OperandBinder {
 public:
  OperandBinder(const OperandScope& scope, const LaunchPlan::Call& step) : scope_(scope), step_(step) {}

  /// `place` is as in "argument 2".
  Operand bind(const LaunchPlan::Operand& given, const Parameter& parameter, const std::string& place) const {
    if (given.kind == OperandKind::structure) return structure(given, parameter, place);
    const Parameter own = parameter_for(given);
    const auto misfit = [&](const std::string& what) {
      return BadInput(step_.where, "{} passes {} ({}) as {}, but that parameter of {} is {}", to_string(step_.kind),
                      given.value.text(), what, place, step_.symbol, describe(parameter));
    };
    if (given.map) {
      if (parameter.kind != own.kind || parameter.size != own.size) throw misfit("a tensor map");
      return {Operand::Kind::buffer, index_of(given.map->tensor.name), tiling_of(*given.map, scope_.numbers)};
    }
    if (own.kind == Kind::pointer) {
      if (parameter.kind != Kind::pointer) throw misfit("a pointer");
      if (given.kind == OperandKind::buffer)
        return {.kind = Operand::Kind::buffer, .bits = index_of(given.name()), .offset = offset_bytes(given)};
      return given.kind == OperandKind::stream ? Operand{Operand::Kind::stream} : Operand();
    }

    const Number value = given.value.value(scope_.numbers);
    const std::optional<Type> type = type_passed(given, parameter);
    if (!type) throw misfit("a number");
    if (is_floating(*type)) return {.bits = encode(*type, to_real(value))};
    if (std::holds_alternative<double>(value)) throw misfit("a real number");
    if (!fits(*type, std::get<0>(value))) throw misfit(std::to_string(std::get<0>(value)));
    return {.bits = static_cast<std::uint64_t>(std::get<0>(value))};
  }

 private:
  std::size_t index_of(const std::string& buffer) const {
    return std::ranges::find(scope_.buffers, buffer) - scope_.buffers.begin();
  }

  std::uint64_t offset_bytes(const LaunchPlan::Operand& pointer) const {
    if (!pointer.offset) return 0;
    const Argument& buffer = scope_.plan.buffer_named(scope_.task, pointer.name());
    const std::int64_t offset = pointer.offset->integer(scope_.numbers);
    const double count = element_count(buffer, scope_.numbers);
    if (offset >= 0 && static_cast<double>(offset) <= count) return offset * size_of(buffer.type);
    throw BadInput(step_.where, "{} passes {} + {}, but '{}' has {} elements; correct the offset or the shape",
                   to_string(step_.kind), buffer.name, offset, buffer.name, count);
  }

  /// Its members lie as C lays them out.
  Operand structure(const LaunchPlan::Operand& given, const Parameter& parameter, const std::string& place) const {
    Operand whole{.kind = Operand::Kind::structure};
    for (std::size_t i = 0; i < given.members.size(); ++i) {
      const Parameter& member = parameter.members.at(i);
      if (given.members[i].map) throw BadInput(step_.where, "a tensor map cannot lie in a struct; pass it alone");
      Operand part = bind(given.members[i], member, fmt::format("member {} of {}", i + 1, place));
      part.size = member.size;
      const std::size_t start = rounded_up(whole.size, member.alignment);
      for (Operand leaf : part.members.empty() ? std::vector{part} : part.members) {
        leaf.place += start;
        whole.members.push_back(leaf);
      }
      whole.size = start + member.size;
    }
    whole.size = rounded_up(whole.size, parameter.alignment);
    if (std::cmp_equal(whole.size, parameter.size)) return whole;
    throw BadInput(step_.where,
                   "the members of {} of {} are packed or aligned in a way of their own; add a function that takes "
                   "them one by one",
                   place, step_.symbol);
  }

  const OperandScope& scope_;
  const LaunchPlan::Call& step_;
};

}  // namespace

Parameter parameter_for(const LaunchPlan::Operand& operand) {
  if (operand.kind == OperandKind::tensor_map) return {Kind::other, kMapBytes};
  if (operand.kind == OperandKind::scalar) return parameter_of_type(operand.type);
  if (operand.kind == OperandKind::number) return parameter_of_type(operand.value.is_real() ? Type::f32 : Type::i64);
  if (operand.kind != OperandKind::structure) return {Kind::pointer, 8};
  Parameter structure;
  for (const LaunchPlan::Operand& member : operand.members) structure.members.push_back(parameter_for(member));
  return structure;
}

std::optional<Type> type_passed(const LaunchPlan::Operand& given, const Parameter& parameter) {
  const Parameter own = parameter_for(given);
  // A narrow floating-point scalar goes to any parameter of its size, as its bits.
  return own.kind == Kind::other && parameter.size == own.size ? given.type : type_of(parameter);
}

std::vector<Operand> bind_operands(const OperandScope& scope, const LaunchPlan::Call& step,
                                   const std::vector<Parameter>& parameters) {
  std::vector<Operand> operands;
  for (std::size_t i = 0; i < parameters.size(); ++i)
    operands.push_back(
        OperandBinder(scope, step).bind(step.operands[i], parameters[i], fmt::format("argument {}", i + 1)));
  return operands;
}

void add_width_notes(Strings& notes, const TaskInterface& task, const Step& step,
                     const std::vector<LaunchPlan::Operand>& operands, const std::vector<Parameter>& parameters) {
  for (std::size_t i = 0; i < std::min(operands.size(), parameters.size()); ++i) {
    add_width_notes(notes, task, step, operands[i].members, parameters[i].members);
    const Argument* tensor = find_named(task.arguments, operands[i].name());
    if (operands[i].kind != OperandKind::buffer || tensor == nullptr) continue;
    const Parameter pointee{parameters[i].pointee, parameters[i].pointee_size};
    const int width = size_of(tensor->type);
    const bool is_vector = pointee.size % width == 0 && (pointee.kind == Kind::other || pointee.kind == Kind::natural);
    if (pointee.size <= 1 || pointee.size == width || is_vector) continue;
    add_once(notes,
             fmt::format("{}: '{}' is {}, but {} takes it as a pointer to elements of {}; is the task's type right?",
                         to_string(step.where), tensor->name, to_string(tensor->type), step.symbol,
                         count_of(pointee.size, "byte")));
  }
}

}  // namespace hone
