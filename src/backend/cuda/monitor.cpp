#include "backend/cuda/monitor.hpp"

#include "base/error.hpp"
#include "base/library.hpp"

namespace hone {
namespace {

/// Toolkits often come without nvml.h, so the few functions are declared here. Each returns 0 for success.
struct Nvml {
  using Reading = int(void* device, unsigned long long* value);

  Library library{{"libnvidia-ml.so.1"}};
  int (*start)() = library.require<int()>("nvmlInit_v2", "nvmlInit");
  int (*find)(const char*, void**) = library.require<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2",
                                                                               "nvmlDeviceGetHandleByPciBusId");
  int (*list_processes)(void*, unsigned*, void*) = library.require<int(void*, unsigned*, void*)>(
      "nvmlDeviceGetComputeRunningProcesses_v3", "nvmlDeviceGetComputeRunningProcesses");
  Reading* clock_reasons =
      library.require<Reading>("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons");
  Reading* millijoules =
      library.require<Reading>("nvmlDeviceGetTotalEnergyConsumption", "nvmlDeviceGetTotalEnergyConsumption");
};

const Nvml& nvml() {
  static const Nvml api;
  return api;
}

/// Bits of the reasons why clocks are held down.
constexpr unsigned long long kPowerCap = 0x4 | 0x80;
constexpr unsigned long long kHeat = 0x20 | 0x40;
constexpr unsigned long long kHardwareSlowdown = 0x8;

}  // namespace

Monitor::Monitor(const std::string& pci_address) {
  try {
    if (nvml().start() != 0 || nvml().find(pci_address.c_str(), &device_) != 0) device_ = nullptr;
  } catch (const MachineFault&) {
    // Times are still times without it.
  }
}

Strings Monitor::disturbances(std::size_t own_processes) const {
  if (device_ == nullptr) return {};
  Strings found;
  unsigned long long reasons = 0;
  nvml().clock_reasons(device_, &reasons);
  if ((reasons & kPowerCap) != 0) found.emplace_back("the GPU was throttled by its power limit");
  if ((reasons & (kHeat | kHardwareSlowdown)) != 0)
    found.emplace_back("the GPU was throttled by heat or its power supply");
  // Given no room, it reports only the count. Process ids would be useless in a container anyway.
  unsigned processes = 0;
  nvml().list_processes(device_, &processes, nullptr);
  if (processes > own_processes) found.emplace_back("another process was using the GPU");
  return found;
}

std::optional<double> Monitor::joules_used() const {
  unsigned long long used = 0;
  if (device_ == nullptr || nvml().millijoules(device_, &used) != 0) return std::nullopt;
  return static_cast<double>(used) * 1e-3;
}

}  // namespace hone
