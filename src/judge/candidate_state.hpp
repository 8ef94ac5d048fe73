#pragma once

#include "judge/kernel_buffers.hpp"
#include "trial/request.hpp"

namespace hone {

/// One checked run.
struct Attempt : Finding {
  double time_us = 0;
  double round_trip_us = 0;
};

/// The program for a candidate, or why there can be none: a fault in its lines, or a device or target that it excludes.
std::variant<Program, Rejection> admit(const Request& request, const Candidate& candidate, const DeviceInfo& device,
                                       Builders& builders);

/// A candidate on its way through an evaluation: its program, its worker and its result so far.
class CandidateState {
 public:
  CandidateState(const Request& request, const Candidate& candidate, DeviceSession& session);

  Result result;
  const bool is_baseline;

  /// The shapes at which it has been right, and the time that its runs have taken.
  std::vector<Shape> shapes_passed;
  double seconds_run = 0;
  /// Its time for each unit of `work_at`, at the shape that suited it best.
  double seconds_per_work = infinity();

  Timeline last_timeline;

  /// The inputs on which it came closest to its allowed error.
  struct Closest {
    Shape shape;
    const Distribution* distribution = nullptr;
    double share_of_allowed = 0;
  } closest;

  bool is_active() const { return result.passed() && !retired_; }

  /// Takes no further part, without having failed.
  void retire() { retired_ = true; }

  /// Only an active candidate is sure to have a program.
  Program& program() { return program_.value(); }
  bool runs_host_code() const { return program_.value().kernel().runs_host_code(); }

  /// Waits for the build, and rejects a kernel that has none or whose lines do not fit it.
  void await_build(const Shape& shape);

  /// Runs the kernel and judges the run, leaving the result alone. Faults of the machine are retried.
  Attempt attempt(KernelBuffers& kernel_buffers, const CaseRef& inputs, int turn, Clocking clocking, double timeout_s);

  /// Runs the kernel once on each set of arrays in `tensors`, as `DeviceSession::run_series` does. The outputs are not judged.
  /// Later series with the same tensors find the kernel still bound to them.
  Outcome run_series(const Shape& shape, const Buffers& tensors, std::size_t repeats, double timeout_s,
                     const std::function<void()>& load_late);

  /// From now on, a kernel that takes a stream gets its inputs late. See `Runner::delay_inputs`.
  void delay_inputs();

  /// The device's energy for one call of many made back to back, which is about `time_us` long. The outputs of such a
  /// series cannot be judged. Nothing if the device cannot tell, or the series failed.
  std::optional<double> joules_per_call(KernelBuffers& kernel_buffers, const CaseRef& inputs, double time_us);

  /// Takes note of a run that was not rejected: its errors, and whether a repeat gave the same bits.
  void observe(const Case& inputs, const Attempt& attempt);

  void reject(const Rejection& rejection);

  /// Also says on which inputs.
  void reject(const Attempt& attempt, const Case& inputs);

  /// Lets go of the memory of the last shape.
  void release_buffers() { call_.reset(); }

  /// It is the task's own code, and can show nothing at a size unless it crashes.
  bool is_own_reference();

  /// Whether it accepts the case's shape and scalars.
  bool accepts(const Case& set) { return program().excludes(set.shape, set.scalars) == nullptr; }

 private:
  Attempt attempt_once(KernelBuffers& kernel_buffers, const CaseRef& inputs, int turn, Clocking clocking,
                       double timeout_s);
  std::optional<Rejection> bind(const Shape& shape, const Buffers& tensors, const Scope& scalars);
  bool is_bound_to(const Buffers& tensors, const Scope& scalars) const;
  std::optional<Rejection> note_what_ran(const Strings& names);
  void settle_blame(Rejection& rejection);

  const Request& request_;
  DeviceSession& session_;
  std::optional<Program> program_;
  std::shared_ptr<Worker> worker_;
  std::optional<Call> call_;
  Scope bound_scalars_;
  bool delays_inputs_ = false;
  bool retired_ = false;
  std::pair<std::uint64_t, Bits> last_seed_and_digest_;
};

}  // namespace hone
