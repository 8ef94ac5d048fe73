// From a launch plan to a build job, and from those and the binary to actions.
#pragma once

#include <string>
#include <vector>

#include "backend/runner.hpp"
#include "kernel/launch_plan.hpp"
#include "task/task.hpp"

namespace hone {

/// A kernel's plan at one shape on one device.
class Binding {
 public:
  /// The task, the kernel, the plan and the device must outlive it. Here and below, a fault in the kernel's lines is a `BadInput`.
  /// For `scalars`, see `Task::scope_at`.
  Binding(const Task& task, const Kernel& kernel, const LaunchPlan& plan, const Shape& shape, const DeviceInfo& device,
          const Scope& scalars = {});

  const Scope& scope() const { return scope_; }

  /// See `LaunchPlan::macros_at`.
  const Params& macros() const { return macros_; }

  BuildJob build_job() const;

  /// Why the device would refuse one of the launches, or "". Without the binary, only their sizes can tell.
  std::string launch_obstacle(const Binary* binary) const;

  /// Checks each step against the signature that the compiler found. `buffers` name the call's buffers, in order,
  /// and `sizes` are their bytes.
  std::vector<Action> actions(const Binary& binary, const Strings& buffers,
                              const std::vector<std::size_t>& sizes) const;

  /// A sentence for each tensor that goes to a pointer whose type has another width.
  Strings width_notes(const Binary& binary) const;

 private:
  bool is_idle(const Step& step, const Scope& scope) const;

  /// Calls `visit(step, its place, its scope)` for each one that a run takes, in order.
  void for_each_call(const std::function<void(const LaunchPlan::Call&, std::size_t, const Scope&)>& visit) const;

  const Task& task_;
  const Kernel& kernel_;
  const LaunchPlan& plan_;
  const DeviceInfo& device_;
  Scope scope_;
  Params macros_;
  std::string architecture_;
};

/// Why the device cannot run the kernel in the task's types, or "".
std::string incompatibility(const Kernel& kernel, const DeviceInfo& device);

}  // namespace hone
