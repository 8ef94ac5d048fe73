#pragma once

#include "judge/depths.hpp"
#include "measure/ceilings.hpp"
#include "trial/profile.hpp"

namespace hone {

/// Starts the builds that a request's candidates will need first. Any thread may call it.
std::vector<std::shared_future<Binary>> start_builds(const Request& request, const DeviceInfo& device,
                                                     Builders& builders, const std::stop_token& withdrawn);

/// A hash of all that a screen would run of the request's first candidate. Nothing if it would not get that far.
std::optional<std::string> screened_code(const Request& request, const DeviceInfo& device, Builders& builders);

/// Turns requests into evaluations on one device. It never runs a candidate's code, and no candidate sees an answer.
/// It belongs to the thread that made it.
class Judge {
 public:
  Judge(const DeviceInfo& device, Builders& builders, const fs::path& cache, const Access& access,
        OnProgress on_progress);

  /// Starts the workers, the device and the reference that the request will need, and while `has_time` makes its
  /// answers. `evaluate` reports what goes wrong.
  void prepare(const Request& request, const std::function<bool()>& has_time);

  /// Throws `BadInput` if the task is at fault. A request without candidates only builds and runs the reference.
  Evaluation evaluate(const Request& request);

  /// Of the request's first candidate, which has passed, at its first target. It has no timing.
  Profile profile(const Request& request);

  /// One for each target.
  std::vector<Limit> limits(const Request& request);

  Ceilings& ceilings() { return ceilings_; }

  /// For other processes to finish with the device.
  double seconds_waited() const { return session_.seconds_waited(); }

 private:
  DeviceSession& host();
  void try_reference(const Request& request);
  Scope input_sums(const Request& request, const Shape& shape);
  void adopt(const Request& request);
  std::map<Runtime, std::size_t> start_up(EvaluationContext& context);
  Evaluation evaluate_patiently(const Request& request, const std::vector<Candidate>& candidates);
  Evaluation evaluate_group(const Request& request, const std::vector<Candidate>& candidates);
  void advise_on_precision(const Request& request, const Candidate& candidate, Result& result);
  bool passes_with(const std::string& precision, Request request, const Candidate& candidate, const Failure& failure);

  Access access_;
  OnProgress progress_;
  DeviceSession session_;
  std::optional<DeviceSession> host_;
  Ceilings ceilings_;
  std::optional<Oracle> oracle_;
};

}  // namespace hone
