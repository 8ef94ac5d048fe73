#include <future>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/parts.hpp"
#include "base/embedded.hpp"
#include "base/hash.hpp"

namespace hone {
namespace {

std::string cached_sweeps(const DeviceInfo& info, const fs::path& cache) {
  Strings parts = {info.fingerprint};
  for (const char* name : {"backend/cuda/sweeps.cu", "backend/sweeps.hpp", "task/number.hpp"}) {
    parts.push_back(shipped(std::string("src/") + name));
  }
  const fs::path file = cache / "builds" / (hash_of(parts) + ".cubin");
  if (const std::optional<std::string> cubin = read_cache_file(file)) return *cubin;
  const Binary binary = build_sweeps(info.architecture);
  if (binary.image.empty())
    throw MachineFault(fmt::format("NVRTC cannot build for {}: {}", info.architecture, binary.error));
  write_cache_file(file, binary.image);
  return binary.image;
}

class CudaDevice : public Device {
 public:
  CudaDevice(const DeviceInfo& info, std::future<std::string> sweeps)
      : info_(info), context_(info.index), total_(allocate_on_device(sizeof(Tally))) {
    shareable_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    shareable_.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    shareable_.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    shareable_.location.id = info.index;
    check_cuda(api_.cuMemGetAllocationGranularity(&page_size_, &shareable_, CU_MEM_ALLOC_GRANULARITY_MINIMUM),
               "share memory");
    check_cuda(api_.cuModuleLoadData(sweeps_.slot(), sweeps.get().data()), "load the judge's kernels");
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

  Tally sweep(const Sweep& sweep, std::uint64_t items) override {
    return std::visit([&](auto work) { return launch(&work, items, work.kTallies, kernel_for(work)); }, sweep);
  }

  void settle() override { check_cuda(api_.cuCtxSynchronize(), "finish the judge's work"); }

  /// The worker flushes L2 itself, so that its launches queue up behind the flush.
  void chill() override {}

 private:
#define HONE_KERNEL_FOR(Work) \
  static const char* kernel_for(const Work&) { return "sweep_" #Work; }
  HONE_SWEEPS(HONE_KERNEL_FOR)

  Tally launch(void* work, std::uint64_t items, bool tallies, const char* name) {
    constexpr unsigned kThreads = 256;
    const auto blocks = static_cast<unsigned>(std::min<std::uint64_t>(items / kThreads + 1, 16UL * info_.processors));
    CUfunction kernel = nullptr;
    check_cuda(api_.cuModuleGetFunction(&kernel, sweeps_.get(), name), "find the judge's kernel");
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
  OwnedModule sweeps_;
  CUmemAllocationProp shareable_{};
  std::size_t page_size_ = 0;
};

}  // namespace

Binary build_sweeps(const std::string& architecture) {
  const BuildJob job{.language = Language::cuda,
                     .host_code = false,
                     .source = shipped("src/backend/cuda/sweeps.cu"),
                     .architecture = architecture};
  return build_with_nvrtc(job, {{"backend/sweeps.hpp", shipped("src/backend/sweeps.hpp")},
                                {"task/number.hpp", shipped("src/task/number.hpp")}});
}

std::unique_ptr<Device> open_cuda_device(const DeviceInfo& info, const fs::path& cache) {
  // Compiling the sweeps and creating the context each take a few tenths of a second.
  return std::make_unique<CudaDevice>(info, std::async(std::launch::async, cached_sweeps, info, cache));
}

}  // namespace hone
