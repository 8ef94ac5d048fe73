#pragma once

#include "backend/runner.hpp"
#include "trial/profile.hpp"

namespace hone {

/// Reads what a back end's tools say about a kernel.
class Profiler {
 public:
  virtual ~Profiler() = default;

  /// Adds all that a build with `explain` tells. `actions` are the kernel's steps at the profile's shape.
  virtual void read_build(const Binary& binary, const std::vector<Action>& actions, const DeviceInfo& device,
                          Profile& profile) const = 0;

  /// A typical device to build for, which need not exist. Nothing if the architecture is not among `architectures`.
  virtual std::optional<DeviceInfo> typical_device(const std::string& /*architecture*/) const { return std::nullopt; }
  virtual Strings architectures() const { return {}; }

  /// The words that go before a worker's command to count its work, or none if the back end has no counters.
  /// Throws `MachineFault` if the program is missing.
  virtual Strings counting_command() const { return {}; }

  /// Adds the counters in what that program printed. Throws `MachineFault` if it says why there are none.
  virtual void read_counters(const std::string& /*output*/, const DeviceInfo& /*device*/, Profile& /*profile*/) const {}

  /// Likewise for samples of where a kernel waits, which the program writes to a file in the worker's folder.
  virtual Strings sampling_command(const std::string& /*file*/) const { return {}; }
  virtual void read_samples(const std::string& /*report*/, Profile& /*profile*/) const {}

  /// The environment variables with which a program of the user's logs its kernels into `folder`, and the launches of
  /// the one named `kernel`. None if the back end cannot do that. See capture/recorded_run.hpp.
  virtual Strings recording_environment(const fs::path& /*folder*/, const std::string& /*kernel*/) const { return {}; }
};

/// The device that `--arch` stands for. Throws `BadInput` if no back end knows the architecture.
DeviceInfo find_typical_device(const std::string& architecture);

}  // namespace hone
