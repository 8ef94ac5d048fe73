#pragma once

#include <map>
#include <optional>

#include "backend/device.hpp"
#include "kernel/launch_plan.hpp"
#include "trial/evaluation.hpp"
#include "trial/request.hpp"

namespace hone {

/// One of the kernels that a launcher chooses among.
struct Variant {
  KernelRef kernel;
  LaunchPlan plan;
  /// If it won at one shape, it runs only there.
  std::optional<Shape> shape;

  Flags flags() const { return flags_with(kernel->flags, plan.params); }
};

/// What is to be exported.
struct ExportSpec {
  TaskRef task;
  DeviceInfo device;
  std::vector<Target> targets;
  /// The first that takes a size runs there. All are in one language and have the same compiler options.
  std::vector<Variant> variants;
  /// False if they were never run.
  bool checked = false;
  std::vector<Timing> timings;
  Strings not_checked;
  /// What the user must know of the export itself.
  Strings notes;
};

inline bool has_launcher(Language language) { return language != Language::opencl && language != Language::python; }

/// Texts by their files' names.
using Files = std::map<std::string, std::string>;

inline constexpr const char* kManifestName = "export.json";

/// A folder that builds without hone: the source, its header, an example, a CMake file and a manifest. OpenCL and Python
/// kernels get no launcher, only their files and the manifest. Throws `BadInput` for a kernel's faults.
Files export_files(const ExportSpec& spec);

}  // namespace hone
