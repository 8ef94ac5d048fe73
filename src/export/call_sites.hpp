// The places where a user's own code launches or calls a kernel.
#pragma once

#include "kernel/launch_plan.hpp"

namespace hone {

/// Makes the calls in a text what hone checked: their template arguments, the sizes of a launch, and the arguments
/// that follow from params.
class CallSiteEditor {
 public:
  CallSiteEditor(const LaunchPlan& plan, const LaunchPlan::Call& step) : plan_(plan), step_(step) {}

  /// Whether the callers choose anything that was tuned.
  bool is_needed() const;

  /// Throws `BadInput` if a size depends on something that the callers do not pass.
  std::string edit(std::string text);

  int calls_found() const { return calls_found_; }

  /// The call as it should be, in the task's names.
  std::string model() const;

 private:
  using Names = std::map<std::string, std::string>;

  std::string print(const ExpressionNode& node, const Names& names, int outer_precedence = 0) const;
  Strings configuration(const Names& names) const;
  bool is_tuned(const LaunchPlan::Operand& operand) const;

  const LaunchPlan& plan_;
  const LaunchPlan::Call& step_;
  int calls_found_ = 0;
};

}  // namespace hone
