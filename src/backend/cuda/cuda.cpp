// Finds the GPUs and NVIDIA's tools.
#include "backend/cuda/cuda.hpp"

#include <algorithm>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/parts.hpp"
#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "base/hash.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

DeviceInfo describe_gpu(int index) {
  const auto attribute = [&](CUdevice_attribute which) { return device_attribute(index, which); };
  std::array<char, 256> name{};
  int version = 0;
  DeviceInfo info{.id = fmt::format("cuda:{}", index), .backend = "cuda", .index = index, .is_gpu = true};
  check_cuda(driver().cuDeviceGetName(name.data(), name.size() - 1, index), "read the name");
  check_cuda(driver().cuDeviceTotalMem(&info.memory_bytes, index), "count the memory");
  check_cuda(driver().cuDriverGetVersion(&version), "read the driver's version");
  info.name = name.data();
  check_cuda(driver().cuDeviceGetPCIBusId(name.data(), name.size() - 1, index), "read the address");
  info.address = name.data();
  info.architecture = fmt::format("sm_{}{}", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR));
  info.processors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  info.cache_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  info.most_threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  info.most_shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  info.software = fmt::format("driver for CUDA {}.{}, NVRTC {}", version / 1000, version % 1000 / 10, nvrtc_version());
  info.fingerprint = hash_of({info.name, std::to_string(info.processors), std::to_string(info.memory_bytes),
                              file_stamp(driver().library.path()), file_stamp(nvrtc_path()),
                              file_stamp(toolkit_program("nvcc").value_or(""))});
  return info;
}

/// The driver must be of the toolkit's major release, or of a later one.
std::vector<DeviceInfo> find_gpus() {
  int count = 0;
  int version = 0;
  check_cuda(driver().cuDeviceGetCount(&count), "count the devices");
  check_cuda(driver().cuDriverGetVersion(&version), "read the driver's version");
  if (count == 0) throw MachineFault("NVIDIA's driver finds no GPU");
  if (version / 1000 < std::stoi(nvrtc_version())) {
    throw MachineFault(
        fmt::format("NVIDIA's driver is for CUDA {}, and cannot run what CUDA {} ({}) builds; update the driver, or "
                    "set CUDA_HOME to a toolkit of CUDA 12",
                    version / 1000, nvrtc_version(), nvrtc_path()));
  }
  std::vector<DeviceInfo> devices(count);
  for (int index = 0; index < count; ++index) devices[index] = describe_gpu(index);
  if (count == 1) require_known_architecture(devices[0].architecture);
  return devices;
}

/// compute-sanitizer prints each finding as a paragraph of lines that start with a row of equals signs.
std::string first_sanitizer_finding(const std::string& output) {
  static const Strings kOpenings = {"Invalid ",     "Error: Race", "Warning: Race",
                                    "Out-of-range", "Misaligned",  "Malloc/Free"};
  Strings finding;
  for (const std::string& line : split(output, '\n')) {
    if (!line.starts_with("=========")) continue;
    const std::string text = join(words(line.substr(9)), " ");
    if (!finding.empty() && (text.empty() || text.starts_with("Saved host") || finding.size() == 5)) break;
    const bool opens =
        std::ranges::any_of(kOpenings, [&](const std::string& opening) { return text.starts_with(opening); });
    if (opens || !finding.empty()) finding.push_back(text);
  }
  return join(finding, " ");
}

class CudaCompiler : public Compiler {
 public:
  Binary build(const BuildJob& job) override { return job.host_code ? build_with_nvcc(job) : build_with_nvrtc(job); }
};

class CudaBackend : public Backend {
 public:
  std::string name() const override { return "cuda"; }
  std::vector<Language> languages() const override { return {Language::cuda}; }

  std::vector<DeviceInfo> find_devices() const override {
    try {
      return find_gpus();
    } catch (const MachineFault& fault) {
      if (has_visible_gpu()) throw UnusableDevice(fault.what());
      throw;
    }
  }

  std::unique_ptr<Device> open_device(const DeviceInfo& info, const StartBuild& start_build) const override {
    return open_cuda_device(info, start_build);
  }
  std::unique_ptr<Runner> open_runner(int index, bool will_time) const override {
    return open_cuda_runner(index, will_time);
  }
  std::unique_ptr<Compiler> open_compiler(int /*index*/) const override { return std::make_unique<CudaCompiler>(); }

  std::vector<fs::path> toolchain_folders() const override {
    try {
      return toolkit_folder() ? std::vector{*toolkit_folder()} : std::vector<fs::path>();
    } catch (const WrongSetting&) {
      return {};  // Work on other devices goes on.
    }
  }

  Strings child_variables() const override {
    const std::vector<fs::path> folders = toolchain_folders();
    return folders.empty() ? Strings() : Strings{"CUDA_HOME=" + folders.front().string()};
  }

  Strings missing_tools() const override {
    try {
      nvrtc_version();
    } catch (const std::runtime_error& error) {
      return {error.what()};
    }
    Strings missing;
    if (!toolkit_has_header("cub") || !toolkit_has_header("crt"))
      missing.push_back(fmt::format("kernels cannot include CUB, <type_traits> or <mma.h>; {}", kHowToGetCuda));
    for (const auto& [program, use] : {std::pair("nvcc", "builds CUDA kernels in the entry form"),
                                       {"compute-sanitizer", "finds races and stray reads"},
                                       {"ncu", "reads the counters for `hone profile`"}}) {
      if (!toolkit_program(program))
        missing.push_back(
            fmt::format("{}, which {}, is not installed; it comes with NVIDIA's CUDA toolkit", program, use));
    }
    return missing;
  }

  std::string vendor_library() const override {
    const auto has_it = [](const fs::path& folder) { return fs::exists(folder / "libcublas.so"); };
    const bool can_link = std::ranges::any_of(toolkit_library_folders(), has_it);
    return can_link && toolkit_has_header("cublas_v2.h") && toolkit_program("nvcc") ? "cuBLAS" : "";
  }

  std::vector<Sanitizer> sanitizers() const override {
    const std::optional<fs::path> program = toolkit_program("compute-sanitizer");
    if (!program) return {};
    std::vector<Sanitizer> tools;
    for (const char* tool : {"memcheck", "racecheck"}) {
      tools.push_back({fmt::format("compute-sanitizer's {}", tool),
                       {*program, "--tool", tool, "--report-api-errors", "no", "--show-backtrace", "no",
                        "--print-limit", "4", "--target-processes", "application-only"},
                       first_sanitizer_finding,
                       {"-lineinfo"}});
    }
    return tools;
  }

  const Profiler* profiler() const override { return &cuda_profiler(); }
};

}  // namespace

const Backend& cuda_backend() {
  static const CudaBackend backend;
  return backend;
}

}  // namespace hone
