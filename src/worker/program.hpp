#pragma once

#include <map>
#include <variant>

#include "backend/bind.hpp"
#include "worker/device_session.hpp"

namespace hone {

/// A kernel with its params on one device: builds it for each shape that needs a build, and makes its calls.
class Program {
 public:
  /// `expected` are shapes that a kernel which compiles as it runs can be built for ahead.
  Program(TaskRef task, KernelRef kernel, const Params& params, DeviceInfo device, Builders& builders,
          std::vector<Shape> expected = {});

  const Kernel& kernel() const { return *kernel_; }
  const Params& params() const { return plan_.params; }
  const LaunchPlan& plan() const { return plan_; }
  Runtime runtime() const { return runtime_; }

  /// The time to allow for a first call at a shape, where `timeout_s` is that for any other.
  double first_timeout(double timeout_s) const;

  /// The `require` line that excludes the shape, or null. Here and below, `scalars` replace the task's stated values.
  const Expression* excludes(const Shape& shape, const Scope& scalars = {}) const;

  /// Starts the build that the shape needs, if there is any point in one. See `Builders::build`.
  std::optional<std::shared_future<Binary>> prefetch(const Shape& shape,
                                                     const std::optional<std::stop_token>& ahead = std::nullopt);

  /// A hash of all that would run at the shape: the binary, the launches and the scratch. Waits for the build. Nothing if
  /// it would not run.
  std::optional<std::string> code_at(const Shape& shape);

  /// Waits for the build, and checks the kernel's steps against it without touching the device.
  std::optional<Rejection> check_build(const Shape& shape);

  /// See `Binding::width_notes`. They are known once a build has been checked.
  const Strings& width_notes() const { return width_notes_; }

  /// `tensors` are named as the kernel's steps name them. The kernel's scratch is added from `arena`.
  std::variant<Call, Rejection> call_at(const Shape& shape, Buffers tensors, Arena& arena, const Scope& scalars = {});

 private:
  BuildJob job_for(const Binding& binding) const;
  std::variant<Call, Rejection> bind_on_paper(const Shape& shape);
  std::variant<Call, Rejection> bind(const Shape& shape, Buffers buffers, Arena* arena, const Scope& scalars);

  TaskRef task_;
  KernelRef kernel_;
  LaunchPlan plan_;
  DeviceInfo device_;
  Builders& builders_;
  std::vector<Shape> expected_;
  Runtime runtime_;
  /// By macros. Each program has its own copies, and so its own modules in a worker.
  std::map<std::string, std::shared_ptr<const Binary>> binaries_;
  Strings width_notes_;
};

}  // namespace hone
