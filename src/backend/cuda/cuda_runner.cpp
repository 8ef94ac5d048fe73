#include <atomic>
#include <deque>
#include <thread>
#include <tuple>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/late_stream.hpp"
#include "backend/cuda/parts.hpp"
#include "backend/cuda/tensor_map.hpp"
#include "backend/cuda/timer.hpp"
#include "backend/host_library.hpp"
#include "base/clock.hpp"
#include "source/symbols.hpp"

namespace hone {
namespace {

/// Turns an error that a kernel left behind into its verdict. The context is then beyond use.
void check_kernel(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  const bool hardware = result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_NVLINK_UNCORRECTABLE;
  if (hardware || result == CUDA_ERROR_OUT_OF_MEMORY) check_cuda(result, "run a kernel");
  const bool stray = result == CUDA_ERROR_ILLEGAL_ADDRESS;
  throw KernelFailure(
      Verdict::crash,
      cuda_message(result) + (stray ? ": it reads or writes outside its buffers, or writes to an input" : ""), true);
}

/// What all of a worker's modules share: the context, a stream, and the means to time work on it.
class TimedStream {
 public:
  TimedStream(int index, bool will_time) : index_(index), context_(index) {
    check_cuda(api_.cuStreamCreate(stream_.slot(), CU_STREAM_DEFAULT), "create a stream");
    if (!will_time) return;
    evictor_ =
        allocate_on_device(2 * static_cast<std::size_t>(device_attribute(index, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)));
    timer_ = open_timer();
  }

  int index() const { return index_; }
  CUstream stream() const { return late_ ? late_->get() : stream_.get(); }

  /// From the first call on, it takes the place of the usual stream.
  LateStream& late_stream() { return late_ ? *late_ : late_.emplace(); }

  template <class Work>
  double run(const Work& work, Clocking clocking, bool host_code) {
    timeline_ = {};
    if (clocking == Clocking::deferred) defer();
    if (is_deferring_) {
      work();
      return 0;
    }
    const bool timed = clocking != Clocking::none;
    if (timed) {
      if (std::exchange(untimed_runs_, 0) > 0) timer_->collect_microseconds();
      // Lines that a kernel has loaded as `evict_last` would outlast the flush.
      if (host_code || clocking == Clocking::cold) api_.cuCtxResetPersistingL2Cache();
      // Writing, unlike reading, leaves the cache as full of dirty lines as a preceding kernel would.
      check_kernel(api_.cuMemsetD8Async(device_pointer(evictor_->address), 0x5a,
                                        clocking == Clocking::cold ? evictor_->size : 4, stream()));
      // Host code may use streams that do not wait for this one.
      if (host_code) check_kernel(api_.cuCtxSynchronize());
      if (host_code) hold_until_queued(1000, 0);
      timer_->start(stream());
    }
    if (late_) {
      late_->clear();
      // Work on another stream gets a millisecond to run ahead.
      hold_until_queued(20'000, 1000);
      late_->fill();
    }
    const Stopwatch stopwatch;
    work();
    if (late_) late_->read_back();
    hold_.is_queued = true;
    if (timed) timer_->stop(stream(), !host_code);
    check_kernel(api_.cuCtxSynchronize());
    const double on_host = stopwatch.microseconds();
    // Collecting takes longer than a small kernel, so the records of untimed runs are left until a few have piled up.
    constexpr int kMostUntimedRuns = 64;
    untimed_runs_ = timed ? 0 : (untimed_runs_ + 1) % kMostUntimedRuns;
    const double on_device = timer_ && untimed_runs_ == 0 ? timer_->collect_microseconds() : 0;
    if (timed) timeline_ = timer_->timeline();
    for (Timeline::Part& part : timeline_.parts) part.name = demangled(part.name);
    return timed && on_device > 0 ? on_device : on_host;
  }

  /// Of the last run. It is empty unless that was timed.
  const Timeline& timeline() const { return timeline_; }

  void start_deferred() {
    is_deferring_ = false;
    check_kernel(api_.cuCtxSynchronize());
    note_untimed_work();
  }

  /// Those of the last run, and of any untimed runs just before it.
  Strings kernel_names() {
    if (!timer_ || is_deferring_) return {};
    if (std::exchange(untimed_runs_, 0) > 0) timer_->collect_microseconds();
    return timer_->kernel_names();
  }

  /// For work that went past `run`, whose records must not count towards the next time.
  void note_untimed_work() { untimed_runs_ = std::max(untimed_runs_, 1); }

  void zero(const Action& action) const {
    check_kernel(api_.cuMemsetD8Async(action.operands[0].bits, 0, action.bytes, stream()));
  }

 private:
  struct Hold {
    std::atomic<bool> is_queued = false;
    double longest_us = 0;
    double further_us = 0;
  };

  /// Keeps the stream waiting while host code queues its work, so that the device does not idle between launches, and
  /// then for `further_us`. The wait is bounded, since host code may itself wait for the device.
  void hold_until_queued(double longest_us, double further_us) {
    hold_.is_queued = false;
    hold_.longest_us = longest_us;
    hold_.further_us = further_us;
    const auto wait = [](void* given) {
      const Hold& hold = *static_cast<Hold*>(given);
      for (const Stopwatch held; !hold.is_queued && held.microseconds() < hold.longest_us;) std::this_thread::yield();
      for (const Stopwatch held; held.microseconds() < hold.further_us;) std::this_thread::yield();
    };
    api_.cuLaunchHostFunc(stream(), wait, &hold_);
  }

  /// Keeps the stream waiting until `start_deferred`. The bound on the wait leaves out the time for which the process
  /// is stopped.
  void defer() {
    is_deferring_ = true;
    const auto wait = [](void* is_deferring) {
      constexpr double kLongestUs = 200'000;
      for (double waited_us = 0; *static_cast<std::atomic<bool>*>(is_deferring) && waited_us < kLongestUs;) {
        const Stopwatch turn;
        std::this_thread::yield();
        waited_us += std::min(turn.microseconds(), 1000.0);
      }
    };
    api_.cuLaunchHostFunc(stream(), wait, &is_deferring_);
  }

  const Driver& api_ = driver();
  int index_;
  Context context_;
  OwnedStream stream_;
  std::unique_ptr<Block> evictor_;
  std::unique_ptr<Timer> timer_;
  Timeline timeline_;
  int untimed_runs_ = 0;
  Hold hold_;
  std::atomic<bool> is_deferring_ = false;
  std::optional<LateStream> late_;
};

class EntryModule : public Module {
 public:
  EntryModule(TimedStream& timed_stream, const Binary& binary)
      : timed_stream_(timed_stream),
        library_(binary),
        last_error_(reinterpret_cast<const char* (*)()>(library_.find("hone_last_error"))) {}

  double run(std::vector<Action>& actions, Clocking clocking) override {
    const auto work = [&] {
      for (Action& action : actions)
        action.kind == Step::Kind::zero ? timed_stream_.zero(action) : library_.call(action, timed_stream_.stream());
    };
    const double time = timed_stream_.run(work, clocking, true);
    // A launch that was refused leaves no other trace.
    if (const char* error = last_error_ != nullptr ? last_error_() : nullptr) {
      if (std::string_view(error) == "out of memory") throw OutOfMemory("the kernel's allocation on the GPU failed");
      throw KernelFailure(Verdict::crash, fmt::format("a launch or a call of the CUDA runtime failed: {}", error));
    }
    return time;
  }

  Traces traces() override { return {.timeline = timed_stream_.timeline()}; }

 private:
  TimedStream& timed_stream_;
  HostLibrary library_;
  const char* (*last_error_)();
};

class LaunchModule : public Module {
 public:
  LaunchModule(TimedStream& timed_stream, const Binary& binary)
      : timed_stream_(timed_stream), symbols_(binary.symbols) {
    check_loading(api_.cuModuleLoadData(module_.slot(), binary.image.data()), "the module");
    for (const Symbol& symbol : symbols_) {
      CUfunction& function = functions_.emplace_back();
      if (!symbol.is_function) continue;
      check_loading(api_.cuModuleGetFunction(&function, module_.get(), symbol.name.c_str()), symbol.name);
    }
    allowed_shared_.resize(symbols_.size());
  }

  double run(std::vector<Action>& actions, Clocking clocking) override {
    std::deque<CUtensorMap> maps;
    std::map<const Action*, std::vector<void*>> arguments;
    for (Action& action : actions) arguments[&action] = launch_arguments(action, maps);
    const auto work = [&] {
      for (const Action& action : actions) {
        if (action.kind == Step::Kind::launch) launch(action, arguments[&action]);
        if (action.kind == Step::Kind::zero) timed_stream_.zero(action);
        if (action.kind == Step::Kind::constant) copy_constant(action);
      }
    };
    try {
      return timed_stream_.run(work, clocking, false);
    } catch (const KernelFailure& failure) {
      // Earlier steps must not run on into the next kernel's turn.
      if (!failure.fatal) timed_stream_.run([] {}, Clocking::none, false);
      throw;
    }
  }

  Traces traces() override { return {.timeline = timed_stream_.timeline()}; }

 private:
  static void check_loading(CUresult result, const std::string& what) {
    if (result == CUDA_ERROR_OUT_OF_MEMORY) check_cuda(result, "load a kernel");
    if (result != CUDA_SUCCESS)
      throw KernelFailure(Verdict::build_error, fmt::format("{} does not load: {}", what, cuda_message(result)));
  }

  /// They point into the action and into `maps`.
  std::vector<void*> launch_arguments(Action& action, std::deque<CUtensorMap>& maps) const {
    std::vector<void*> pointers = argument_pointers(action, nullptr);
    for (std::size_t i = 0; i < pointers.size(); ++i) {
      const Operand& operand = action.operands[i];
      if (operand.tiling.extents.empty()) continue;
      const CUresult result = encode_tensor_map(maps.emplace_back(), same_bits<void*>(operand.bits), operand.tiling);
      if (result != CUDA_SUCCESS) {
        throw KernelFailure(Verdict::build_error,
                            fmt::format("{}: the driver refuses the map in argument {}: {}",
                                        to_string(symbols_[action.symbol].where), i + 1, cuda_message(result)));
      }
      pointers[i] = &maps.back();
    }
    return pointers;
  }

  void launch(const Action& action, std::vector<void*>& arguments) {
    CUfunction function = functions_.at(action.symbol);
    const auto& [grid, block, shared] = std::tie(action.grid, action.block, action.bytes);
    if (shared > allowed_shared_[action.symbol]) {
      api_.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(shared));
      allowed_shared_[action.symbol] = shared;
    }
    const CUresult result = api_.cuLaunchKernel(function, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                                                shared, timed_stream_.stream(), arguments.data(), nullptr);
    if (result == CUDA_SUCCESS) return;
    check_kernel(api_.cuCtxSynchronize());
    if (result == CUDA_ERROR_OUT_OF_MEMORY) check_cuda(result, "launch a kernel");
    throw KernelFailure(Verdict::crash, fmt::format("{}: cannot launch: {}", to_string(symbols_[action.symbol].where),
                                                    obstacle(action, result)));
  }

  std::string obstacle(const Action& action, CUresult result) const {
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      api_.cuFuncGetAttribute(&value, which, functions_[action.symbol]);
      return static_cast<std::uint64_t>(value);
    };
    const double threads = 1.0 * action.block[0] * action.block[1] * action.block[2];
    if (const std::uint64_t most = attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
        threads > static_cast<double>(most)) {
      return fmt::format("the block has {} threads, but with {} registers each and its launch bounds it can have {}",
                         threads, attribute(CU_FUNC_ATTRIBUTE_NUM_REGS), most);
    }
    const std::uint64_t shared = action.bytes + attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    const std::uint64_t room =
        device_attribute(timed_stream_.index(), CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    if (shared > room) return fmt::format("the block needs {} bytes of shared memory, but can have {}", shared, room);
    if (const unsigned rows = std::max(action.grid[1], action.grid[2]); rows > 65535) {
      return fmt::format("the grid's y or z is {}, but can be at most 65535", rows);
    }
    return cuda_message(result);
  }

  void copy_constant(const Action& action) {
    const Symbol& symbol = symbols_[action.symbol];
    CUdeviceptr variable = 0;
    std::size_t size = 0;
    check_loading(api_.cuModuleGetGlobal(&variable, &size, module_.get(), symbol.name.c_str()), symbol.name);
    if (size < action.bytes) {
      throw KernelFailure(
          Verdict::crash,
          fmt::format("{}: the variable has {} bytes, but the tensor has {}; enlarge it or add a `require` line",
                      to_string(symbol.where), size, action.bytes));
    }
    check_kernel(api_.cuMemcpyDtoDAsync(variable, action.operands[0].bits, action.bytes, timed_stream_.stream()));
  }

  const Driver& api_ = driver();
  TimedStream& timed_stream_;
  std::vector<Symbol> symbols_;
  OwnedModule module_;
  std::vector<CUfunction> functions_;
  std::vector<std::uint64_t> allowed_shared_;
};

class CudaRunner : public Runner {
 public:
  CudaRunner(int index, bool will_time) : timed_stream_(index, will_time) {}

  std::unique_ptr<Block> map(const Descriptor& shared, std::size_t size, bool writable) override {
    OwnedMemory memory;
    check_cuda(driver().cuMemImportFromShareableHandle(memory.slot(), same_bits<void*>(std::intptr_t{shared.get()}),
                                                       CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR),
               "import memory");
    return map_on_device(memory, size, timed_stream_.index(), writable, kGuardBytes);
  }

  std::unique_ptr<Block> exact_copy(const std::byte* from, std::size_t size) override {
    std::unique_ptr<Block> block = allocate_on_device(size);
    check_cuda(driver().cuMemcpyDtoDAsync(device_pointer(block->address), device_pointer(from), size, nullptr),
               "copy memory");
    check_cuda(driver().cuCtxSynchronize(), "copy memory");
    return block;
  }

  std::unique_ptr<Module> load(const Binary& binary) override {
    if (binary.host_code) return std::make_unique<EntryModule>(timed_stream_, binary);
    return std::make_unique<LaunchModule>(timed_stream_, binary);
  }

  double clock(const std::function<void()>& work, Clocking clocking, Traces& traces) override {
    // Python may have used the device as it loaded or was set up.
    check_kernel(driver().cuCtxSynchronize());
    timed_stream_.note_untimed_work();
    timed_stream_.kernel_names();
    const double time_us = timed_stream_.run(work, clocking, true);
    for (const std::string& name : timed_stream_.kernel_names()) add_once(traces.ran, demangled(name));
    traces.timeline = timed_stream_.timeline();
    return time_us;
  }

  void start_deferred() override { timed_stream_.start_deferred(); }

  std::optional<Remote> deliver(const Placed& to, std::uint64_t from) override {
    if (std::optional<Remote> shared = to.stride != 0 ? share(from) : std::nullopt) return shared;
    const auto copy = [&] {
      check_kernel(driver().cuMemcpyDtoDAsync(device_pointer(to.start), from, to.size, timed_stream_.stream()));
    };
    timed_stream_.run(copy, Clocking::none, false);
    return std::nullopt;
  }

  std::uint64_t delay_inputs(std::vector<Placed>& buffers) override {
    timed_stream_.late_stream().stand_in_for(buffers);
    return same_bits<std::uint64_t>(timed_stream_.stream());
  }

 private:
  /// Nothing for memory that did not come from `cudaMalloc`, such as a view of an input.
  static std::optional<Remote> share(CUdeviceptr address) {
    CUdeviceptr start = 0;
    CUipcMemHandle handle{};
    if (driver().cuMemGetAddressRange(&start, nullptr, address) != CUDA_SUCCESS ||
        driver().cuIpcGetMemHandle(&handle, start) != CUDA_SUCCESS)
      return std::nullopt;
    return Remote{address - start, {std::begin(handle.reserved), std::end(handle.reserved)}};
  }

  TimedStream timed_stream_;
};

}  // namespace

std::unique_ptr<Runner> open_cuda_runner(int index, bool will_time) {
  return std::make_unique<CudaRunner>(index, will_time);
}

}  // namespace hone
