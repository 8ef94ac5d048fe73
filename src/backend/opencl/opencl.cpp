// Finds the OpenCL devices and Oclgrind.
#include "backend/opencl/opencl.hpp"

#include <algorithm>

#include "backend/cpu/cpu.hpp"
#include "backend/cuda/cuda.hpp"
#include "backend/opencl/context.hpp"
#include "backend/opencl/parts.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

constexpr cl_uint kNvidia = 0x10de;

/// NVIDIA's OpenCL driver reports only the first level of cache. Its CUDA driver, which lists the GPUs in the same
/// order, knows the last; and with its address, kernels of both kinds take turns to time.
void complete_from_cuda(DeviceInfo& info) {
  try {
    for (const DeviceInfo& gpu : cuda_backend().find_devices()) {
      if (gpu.index != info.index || gpu.name != info.name) continue;
      info.cache_bytes = gpu.cache_bytes;
      info.address = gpu.address;
    }
  } catch (const MachineFault&) {
    // OpenCL works without CUDA.
  }
}

DeviceInfo describe_device(const IndexedDevice& device, std::size_t place) {
  const auto text = [&](cl_device_info which) {
    return std::string(trim(device_property<std::string>(device.id, which)));
  };
  const auto platform = query<std::string>(
      opencl().clGetPlatformInfo, device_property<cl_platform_id>(device.id, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME);
  // The version is `OpenCL 3.0`, and then anything.
  Strings version = words(text(CL_DEVICE_VERSION));
  version.resize(2);
  DeviceInfo info{.id = fmt::format("opencl:{}", place),
                  .backend = "opencl",
                  .index = device.index,
                  .is_gpu = device.index >= 0,
                  .copies = true,
                  .name = text(CL_DEVICE_NAME),
                  .architecture = join(version, " "),
                  .processors = static_cast<int>(device_property<cl_uint>(device.id, CL_DEVICE_MAX_COMPUTE_UNITS)),
                  // Every buffer is in the host's memory too.
                  .memory_bytes = std::min<std::size_t>(device_property<cl_ulong>(device.id, CL_DEVICE_GLOBAL_MEM_SIZE),
                                                        host_memory().total),
                  .cache_bytes = device_property<cl_ulong>(device.id, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE),
                  .software = platform + " " + text(CL_DRIVER_VERSION)};
  if (device_property<cl_uint>(device.id, CL_DEVICE_VENDOR_ID) == kNvidia) complete_from_cuda(info);
  if ((device_property<cl_device_type>(device.id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0) info.address = "cpu";
  info.fingerprint = hash_of({info.name, std::to_string(info.processors), info.software, text(CL_DEVICE_VERSION)});
  return info;
}

/// Oclgrind exits with 0 whatever it finds. A finding is a headline and indented details, which end with the place.
std::string first_oclgrind_finding(const std::string& output) {
  static const Strings kSigns = {
      "Invalid read",      "Invalid write",  " data race at ",           "Work-group divergence",
      "Unaligned address", "Invalid memory", "exceeds static array size"};
  std::string headline;
  for (const std::string& line : split(output, '\n')) {
    const auto holds = [&](const std::string& sign) { return line.find(sign) != std::string::npos; };
    if (headline.empty() && std::ranges::any_of(kSigns, holds)) headline = line.substr(0, line.find(" address 0x"));
    const Strings place = words(line);  // At line 7 (column 3) of file.cl:
    if (!headline.empty() && place.size() >= 7 && place[0] == "At" && place[1] == "line")
      return fmt::format("{}, at {}{}", headline, join({place.begin() + 6, place.end()}, " "), place[2]);
  }
  return headline;
}

class OpenClBackend : public Backend {
 public:
  std::string name() const override { return "opencl"; }
  std::vector<Language> languages() const override { return {Language::opencl}; }

  std::vector<DeviceInfo> find_devices() const override {
    std::vector<DeviceInfo> devices;
    for (const IndexedDevice& device : opencl_devices()) devices.push_back(describe_device(device, devices.size()));
    return devices;
  }

  std::unique_ptr<Device> open_device(const DeviceInfo& info, const StartBuild& /*start_build*/) const override {
    return open_cpu_device(info);
  }
  std::unique_ptr<Runner> open_runner(int index, bool will_time) const override {
    return open_opencl_runner(index, will_time);
  }
  std::unique_ptr<Compiler> open_compiler(int index) const override { return open_opencl_compiler(index); }
  bool compiles_in_driver() const override { return true; }

  /// Where the loader finds its list of drivers.
  std::vector<fs::path> toolchain_folders() const override { return {"/etc/OpenCL", environment("OCL_ICD_VENDORS")}; }

  std::vector<Sanitizer> sanitizers() const override {
    const std::vector<fs::path> programs = find_programs("oclgrind");
    if (programs.empty()) return {};
    // The simulated device must take whatever a real one does.
    return {{"Oclgrind",
             {programs.front(), "--data-races", "--max-errors", "4", "--max-wgsize", "4096", "--local-mem-size",
              "4194304", "--constant-mem-size", "4194304", "--global-mem-size", "2147483648"},
             first_oclgrind_finding}};
  }
};

}  // namespace

const Backend& opencl_backend() {
  static const OpenClBackend backend;
  return backend;
}

}  // namespace hone
