// Matches the operands of a step with the parameters that the compiler found.
#pragma once

#include "backend/runner.hpp"
#include "kernel/launch_plan.hpp"

namespace hone {

/// The parameter that takes the operand with no conversion.
Parameter parameter_for(const LaunchPlan::Operand& operand);

/// What an operand's value depends on.
struct OperandScope {
  const TaskInterface& task;
  const LaunchPlan& plan;
  const Scope& numbers;
  /// The call's, in order.
  const Strings& buffers;
};

/// The type in which a number goes to the parameter, if it can.
std::optional<Type> type_passed(const LaunchPlan::Operand& given, const Parameter& parameter);

/// There must be a parameter for each. Throws `BadInput` for one that does not fit.
std::vector<Operand> bind_operands(const OperandScope& scope, const LaunchPlan::Call& step,
                                   const std::vector<Parameter>& parameters);

/// Notes each tensor that goes to a pointer of another width. Bytes, and wider vectors or unsigned words, are usual ways
/// to read memory, and are passed over.
void add_width_notes(Strings& notes, const TaskInterface& task, const Step& step,
                     const std::vector<LaunchPlan::Operand>& operands, const std::vector<Parameter>& parameters);

}  // namespace hone
