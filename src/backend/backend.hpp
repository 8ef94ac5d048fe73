#pragma once

#include <functional>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "backend/runner.hpp"

namespace hone {

class Profiler;

/// A program that watches a worker for faults that leave the outputs right.
struct Sanitizer {
  std::string name;
  /// The words that go before the worker's own command.
  Strings command;
  /// Finds the first fault in what the program printed, in one sentence, or returns "".
  std::string (*first_finding)(const std::string& output);
  /// The compiler's flags that let a finding point into the source.
  Strings flags;
};

/// Lets a device have kernels of its own built.
using StartBuild = std::function<std::shared_future<Binary>(const BuildJob&)>;

/// A kind of device, with the tools for it.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;

  /// The languages that it builds. The first is that of portable references, unless its devices copy.
  virtual std::vector<Language> languages() const = 0;

  /// At least one device, or a `MachineFault` with the real reason why there is none: an `UnusableDevice` if the
  /// machine does have one.
  virtual std::vector<DeviceInfo> find_devices() const = 0;

  virtual std::unique_ptr<Device> open_device(const DeviceInfo& info, const StartBuild& start_build) const = 0;
  virtual std::unique_ptr<Runner> open_runner(int index, bool will_time) const = 0;
  virtual std::unique_ptr<Compiler> open_compiler(int index) const = 0;

  /// Whether the compiler is part of a device's driver, so that each device needs builders of its own.
  virtual bool compiles_in_driver() const { return false; }

  /// What a confined process must read to use the compilers and their libraries.
  virtual std::vector<fs::path> toolchain_folders() const = 0;

  /// `NAME=value` entries with which a confined process finds the toolchain that this one did.
  virtual Strings child_variables() const { return {}; }

  /// A sentence for each tool that is not installed: what that rules out, and how to get it.
  virtual Strings missing_tools() const { return {}; }

  /// The name of its library for matrix products, or "" unless a kernel that calls it can be built here.
  virtual std::string vendor_library() const { return ""; }

  /// Those that are installed.
  virtual std::vector<Sanitizer> sanitizers() const = 0;

  /// Null if its tools say nothing about a kernel.
  virtual const Profiler* profiler() const { return nullptr; }
};

/// The best first.
const std::vector<const Backend*>& backends();

const Backend& backend_named(const std::string& name);

/// Whether the back end builds the kernel. Python runs on the CPU and with CUDA, as far as its imports allow.
bool runs_on(const Kernel& kernel, const std::string& backend);

/// The best that runs the kernel and has a device here; failing that, the best that runs it.
const Backend& best_backend_for(const Kernel& kernel);

/// Null for Python, which no back end builds.
const Backend* backend_for(Language language);

/// The device that `--device` names. Throws `BadInput` for a bad name and `MachineFault` for a missing device.
DeviceInfo find_device(const std::string& id);

}  // namespace hone
