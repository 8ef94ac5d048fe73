#include <cstring>
#include <deque>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/monitor.hpp"
#include "backend/cuda/parts.hpp"
#include "base/embedded.hpp"

namespace hone {
namespace {

/// In the order of `Sweep`.
constexpr std::array<const char*, std::variant_size_v<Sweep>> kSweepNames = {
    "Fill",     "Plant",    "Convert",           "Perturb", "Survey",   "AddSensitivity", "ScaleSensitivity",
    "AddNoise", "AddSteps", "AddRoundingSample", "Compare", "FillGaps", "Inspect"};

/// One sweep's kernel. Each is built on its own, so that a first run compiles them all at once.
class SweepKernel {
 public:
  explicit SweepKernel(std::shared_future<Binary> binary) : binary_(std::move(binary)) {}

  CUfunction function() {
    if (function_ != nullptr) return function_;
    const Binary& binary = binary_.get();
    if (binary.image.empty()) throw MachineFault("NVRTC cannot build for this GPU: " + binary.error);
    check_cuda(driver().cuModuleLoadData(module_.slot(), binary.image.data()), "load the judge's kernel");
    check_cuda(driver().cuModuleGetFunction(&function_, module_.get(), binary.symbols.at(0).name.c_str()),
               "find the judge's kernel");
    return function_;
  }

 private:
  std::shared_future<Binary> binary_;
  OwnedModule module_;
  CUfunction function_ = nullptr;
};

class CudaDevice : public Device {
 public:
  CudaDevice(const DeviceInfo& info, const std::vector<std::shared_future<Binary>>& sweeps)
      : info_(info), context_(info.index), total_(allocate_on_device(sizeof(Tally))) {
    shareable_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    shareable_.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    shareable_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    shareable_.location.id = info.index;
    check_cuda(api_.cuMemGetAllocationGranularity(&page_size_, &shareable_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
               "share memory");
    for (const std::shared_future<Binary>& binary : sweeps) sweeps_.emplace_back(binary);
  }

  const DeviceInfo& info() const override { return info_; }
  std::size_t page_size() const override { return page_size_; }

  std::size_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    check_cuda(api_.cuMemGetInfo(&free, &total), "count free memory");
    return free;
  }

  std::unique_ptr<Block> allocate(std::size_t size) override { return allocate_on_device(size); }

  std::unique_ptr<Block> allocate_shared(std::size_t size) override {
    OwnedMemory memory;  // the mapping keeps it alive
    check_cuda(api_.cuMemCreate(memory.slot(), size, &shareable_, 0), "allocate memory");
    std::unique_ptr<Block> block = map_on_device(memory, size, info_.index, true, 0);
    int descriptor = -1;
    check_cuda(
        api_.cuMemExportToShareableHandle(&descriptor, memory.get(), CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0),
        "share memory");
    block->descriptor = Descriptor(descriptor);
    return block;
  }

  void set(std::byte* to, std::uint8_t value, std::size_t size) override {
    check_cuda(api_.cuMemsetD8Async(device_pointer(to), value, size, nullptr), "set memory");
  }
  void copy(std::byte* to, const std::byte* from, std::size_t size) override {
    check_cuda(api_.cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), size, nullptr), "copy memory");
  }
  void upload(std::byte* to, const void* from, std::size_t size) override {
    check_cuda(api_.cuMemcpyHtoD(device_pointer(to), from, size), "write memory");
  }
  void download(void* to, const std::byte* from, std::size_t size) override {
    check_cuda(api_.cuMemcpyDtoH(to, device_pointer(from), size), "read memory");
  }

  bool fetch(std::byte* to, pid_t /*worker*/, const Remote& from, std::size_t size) override {
    CUipcMemHandle handle{};
    if (from.handle.size() != sizeof handle) return false;
    std::memcpy(&handle, from.handle.data(), sizeof handle);
    Owned<CUdeviceptr, &Driver::cuIpcCloseMemHandle> start;
    std::size_t allocated = 0;
    if (api_.cuIpcOpenMemHandle(start.slot(), handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != CUDA_SUCCESS) return false;
    check_cuda(api_.cuMemGetAddressRange(nullptr, &allocated, start.get()), "measure a worker's memory");
    if (size > allocated || from.address > allocated - size) return false;
    copy(to, same_bits<const std::byte*>(start.get() + from.address), size);
    settle();
    return true;
  }

  Tally sweep(const Sweep& sweep, std::uint64_t items) override {
    return std::visit([&](auto work) { return launch(&work, items, work.kTallies, sweeps_[sweep.index()].function()); },
                      sweep);
  }

  void settle() override { check_cuda(api_.cuCtxSynchronize(), "finish the judge's work"); }

  /// The worker flushes L2 itself, so that its launches queue up behind the flush.
  void flush_caches() override {}

  Strings disturbances(std::size_t own_processes) override { return monitor().disturbances(own_processes); }
  std::optional<double> joules_used() override { return monitor().joules_used(); }

 private:
  const Monitor& monitor() { return monitor_ ? *monitor_ : monitor_.emplace(info_.address); }

  Tally launch(void* work, std::uint64_t items, bool tallies, CUfunction kernel) {
    constexpr unsigned kThreads = 256;
    const auto blocks = static_cast<unsigned>(std::min<std::uint64_t>(items / kThreads + 1, 16UL * info_.processors));
    Tally tally;
    if (tallies) upload(total_->address, &tally, sizeof tally);
    std::array<void*, 3> arguments = {work, &items, &total_->address};
    check_cuda(api_.cuLaunchKernel(kernel, blocks, 1, 1, kThreads, 1, 1, 0, nullptr, arguments.data(), nullptr),
               "run the judge's kernel");
    if (tallies) download(&tally, total_->address, sizeof tally);
    return tally;
  }

  const Driver& api_ = driver();
  DeviceInfo info_;
  Context context_;
  std::unique_ptr<Block> total_;
  std::deque<SweepKernel> sweeps_;
  CUmemAllocationProp shareable_{};
  std::size_t page_size_ = 0;
  std::optional<Monitor> monitor_;
};

}  // namespace

std::vector<BuildJob> sweep_jobs(const std::string& architecture) {
  std::string source;
  for (const char* file : {"types/number.hpp", "backend/sweeps/tally.hpp", "backend/sweeps/draw.hpp",
                           "backend/sweeps/tolerance.hpp", "backend/sweeps/compare.hpp", "backend/cuda/sweeps.cu"})
    source += shipped(fmt::format("src/{}", file));
  // They stand in the order in which they include each other.
  source = replace_all(replace_all(source, "#pragma once", ""), "#include \"", "// \"");
  std::vector<BuildJob> jobs;
  jobs.reserve(kSweepNames.size());
  for (const char* name : kSweepNames) {
    jobs.push_back({Language::cuda, false, source, {{.name = fmt::format("sweep<hone::{}>", name)}}, {}, architecture});
  }
  return jobs;
}

std::unique_ptr<Device> open_cuda_device(const DeviceInfo& info, const StartBuild& start_build) {
  // The builds go on while the context is created.
  std::vector<std::shared_future<Binary>> sweeps;
  for (const BuildJob& job : sweep_jobs(info.architecture)) sweeps.push_back(start_build(job));
  return std::make_unique<CudaDevice>(info, sweeps);
}

}  // namespace hone
