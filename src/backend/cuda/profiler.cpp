// Joins what the compiler and Nsight Compute say about each launch.
#include <algorithm>

#include "backend/cuda/parts.hpp"
#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"
#include "source/symbols.hpp"

namespace hone {
namespace {

void add_occupancy(Profile& profile, const DeviceInfo& device) {
  for (Launch& launch : profile.launches) {
    if (!launch.geometry) continue;
    launch.occupancy = occupancy_of(launch.resources, *launch.geometry, device);
    if (!launch.occupancy)
      add_once(profile.notes, fmt::format("no occupancy: hone does not know the limits of {}", device.architecture));
  }
}

/// Its messages C75xx say that it made a wgmma wait or ignored a setmaxnreg, either of which can halve a kernel's speed.
void add_assembler_warnings(Profile& profile, const std::string& log) {
  for (const std::string& line : split(log, '\n')) {
    const std::size_t code = line.find("(C75");
    if (code != std::string::npos) add_once(profile.notes, "the assembler warns: " + line.substr(code));
  }
}

class CudaProfiler : public Profiler {
 public:
  void read_build(const Binary& binary, const std::vector<Action>& actions, const DeviceInfo& device,
                  Profile& profile) const override {
    const std::vector<Launch> functions = read_ptxas_log(binary.log);
    if (binary.host_code) profile.launches = functions;
    for (const Action& action : actions) {
      if (action.kind != Step::Kind::launch) continue;
      const auto function = std::ranges::find(functions, binary.symbols.at(action.symbol).name, &Launch::symbol);
      if (function != functions.end())
        profile.launches.emplace_back(*function).geometry = Geometry{action.grid, action.block, action.bytes};
    }
    for (Launch& launch : profile.launches) {
      launch.function = function_name(launch.symbol);
      if (!binary.listing.empty()) launch.instructions = read_ptx(binary.listing, launch.symbol);
      launch.machine_code = read_machine_code(binary.machine_code, launch.symbol);
      launch.hot_loop = read_hot_loop(binary.machine_code, launch.symbol);
    }
    if (binary.machine_code.empty()) profile.notes.emplace_back("no machine code: nvdisasm is not installed");
    if (functions.empty()) profile.notes.emplace_back("the compiler reports on no device function in this file");
    add_assembler_warnings(profile, binary.log);
    add_occupancy(profile, device);
  }

  std::optional<DeviceInfo> typical_device(const std::string& architecture) const override {
    const Multiprocessor* processor = find_named(multiprocessors(), architecture);
    if (processor == nullptr) return std::nullopt;
    return DeviceInfo{.id = "cuda",
                      .backend = "cuda",
                      .is_gpu = true,
                      .name = architecture,
                      .architecture = architecture,
                      .processors = processor->typical_count,
                      .fingerprint = file_stamp(nvrtc_path()) + file_stamp(toolkit_program("nvcc").value_or(""))};
  }

  Strings architectures() const override { return names_of(multiprocessors()); }
  Strings recording_environment(const fs::path& folder, const std::string& kernel) const override {
    return recorder_environment(folder, kernel, toolkit_library("cupti").path());
  }
  Strings counting_command() const override { return ncu_command(); }
  Strings sampling_command(const std::string& file) const override { return ncu_sampling_command(file); }
  void read_samples(const std::string& report, Profile& profile) const override {
    add_stalls(profile.launches, report);
  }

  void read_counters(const std::string& output, const DeviceInfo& device, Profile& profile) const override {
    std::vector<Launch> launches = read_ncu_output(output);
    if (launches.empty()) return;
    if (launches.size() == kMostCountedLaunches)
      profile.notes.push_back(fmt::format("only the first {} launches are counted", kMostCountedLaunches));
    for (Launch& launch : launches) {
      launch.function = function_name(launch.symbol);
      const auto built = std::ranges::find(profile.launches, launch.symbol, &Launch::symbol);
      if (built == profile.launches.end()) continue;
      launch.resources = built->resources;
      launch.instructions = built->instructions;
      launch.hot_loop = built->hot_loop;
      launch.machine_code = built->machine_code;
    }
    // The launch form's later steps are known without being counted.
    for (std::size_t i = launches.size(); i < profile.launches.size(); ++i) {
      if (profile.launches[i].geometry) launches.push_back(profile.launches[i]);
    }
    profile.launches = launches;
    add_occupancy(profile, device);
  }
};

}  // namespace

const Profiler& cuda_profiler() {
  static const CudaProfiler profiler;
  return profiler;
}

}  // namespace hone
