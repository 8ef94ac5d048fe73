#include <sched.h>

#include <atomic>
#include <cstring>

#include "backend/cpu/cpu.hpp"
#include "backend/host_library.hpp"
#include "base/clock.hpp"

namespace hone {
namespace {

/// Moves the calling thread to a core of its own, then frees it again. The scheduler tends to wake a team's threads on
/// one core, where they would take turns for the first milliseconds.
void take_own_core(void* shared_count) {
  int place = (*static_cast<std::atomic<int>*>(shared_count))++;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  place %= CPU_COUNT(&allowed);
  int core = 0;
  while (!CPU_ISSET(core, &allowed) || place-- > 0) ++core;
  cpu_set_t own;
  CPU_ZERO(&own);
  CPU_SET(core, &own);
  sched_setaffinity(0, sizeof own, &own);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

class CpuModule : public Module {
 public:
  explicit CpuModule(const Binary& binary)
      : library_(binary), in_parallel_(reinterpret_cast<InParallel*>(library_.find("GOMP_parallel"))) {}

  double run(std::vector<Action>& actions, Clocking clocking) override {
    // In a real program the OpenMP team is awake from the last region.
    if (std::atomic<int> count = 0; clocking != Clocking::none && in_parallel_ != nullptr)
      in_parallel_(take_own_core, &count, 0, 0);
    const Stopwatch stopwatch;
    for (Action& action : actions) {
      if (action.kind == Step::Kind::zero) {
        std::memset(same_bits<void*>(action.operands[0].bits), 0, action.bytes);
      } else {
        library_.call(action, nullptr);
      }
    }
    return stopwatch.microseconds();
  }

 private:
  using InParallel = void(void (*body)(void*), void* data, unsigned threads, unsigned flags);

  HostLibrary library_;
  InParallel* in_parallel_;
};

class CpuRunner : public Runner {
 public:
  std::unique_ptr<Block> map(const Descriptor& shared, std::size_t size, bool writable) override {
    return map_pages(shared.get(), size, writable, kGuardBytes);
  }

  std::unique_ptr<Block> exact_copy(const std::byte* from, std::size_t size) override {
    std::unique_ptr<Block> block = map_pages(-1, size, true, kGuardBytes);
    std::memcpy(block->address, from, size);
    return block;
  }

  std::unique_ptr<Module> load(const Binary& binary) override { return std::make_unique<CpuModule>(binary); }
};

}  // namespace

std::unique_ptr<Runner> open_cpu_runner() { return std::make_unique<CpuRunner>(); }

}  // namespace hone
