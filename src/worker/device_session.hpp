#pragma once

#include <memory>

#include "worker/builders.hpp"
#include "worker/device_lock.hpp"
#include "worker/spares.hpp"

namespace hone {

/// One device with its memory and its workers. It belongs to the thread that made it.
class DeviceSession {
 public:
  DeviceSession(DeviceInfo info, Builders& builders, Access access);
  DeviceSession(const DeviceSession&) = delete;
  ~DeviceSession();

  const DeviceInfo& info() const { return info_; }
  const Backend& backend() const { return backend_; }
  Builders& builders() { return builders_; }

  /// Opened on first use, so that workers can be started before it.
  Device& device();

  /// Memory that kernels see, memory that only the task's own code does, and the judge's own.
  Arena& kernel_arena();
  Arena& trusted_arena();
  PrivateArena& private_arena();

  /// Starts workers in the background, so that the next `count` calls of `worker_for` need not wait.
  void start_spares(std::size_t count, Runtime runtime = Runtime::native);

  /// A Python worker takes seconds to start. Where they are asked for again and again, this keeps several starting.
  void restock(Runtime runtime);

  /// A new worker for host code. Launch-form kernels share one until it dies.
  std::shared_ptr<Worker> worker_for(bool host_code, Runtime runtime = Runtime::native);
  bool has_shared_worker() const { return shared_ && shared_->alive(); }

  /// Runs references, `generate` and `check`.
  Worker& trusted_worker(Runtime runtime);

  /// A worker under a sanitizer or a profiler, whose words are `command`. It has no timer, which would clash with them.
  std::shared_ptr<Worker> worker_under_tool(const Strings& command, Runtime runtime);

  /// Runs a prepared call once the judge's own work is done. For a timed run, builders and starting workers are kept
  /// from disturbing it.
  Outcome run(Worker& worker, const Call& call, Clocking clocking, double timeout_s);

  /// Runs a prepared call of many repeats, and gives it a time by the judge's own clock alone: from before the worker
  /// wakes until it has been stopped and the device is idle. With `load_late`, a GPU's worker first queues all its
  /// work, and the clock starts once that function has put the inputs in place.
  Outcome run_series(Worker& worker, const Call& call, double timeout_s, const std::function<void()>& load_late);

  /// Keeps other hone processes from timing on the device for as long as the result has owners.
  std::shared_ptr<DeviceLock> lock();

  /// It is told when `lock` has to wait, and this is how long that has done so.
  std::function<void(const std::string&)> on_wait = [](const std::string&) {};
  double seconds_waited() const { return seconds_waited_; }

  /// This process, and the living workers that any of its sessions has on the device.
  std::size_t own_processes() const;

  /// See `Device::disturbances`.
  Strings disturbances();

  /// The device's free memory, once the workers that were let go have given theirs back.
  std::size_t free_bytes_at_rest();

  void free_unused_private_memory();

  /// Frees all memory that is only kept for reuse, in the workers too. While a kernel's outputs are being judged its
  /// host code must not run, so `amid_judging` leaves the worker that ran last alone.
  void release_memory(bool amid_judging = false);

 private:
  std::vector<std::shared_ptr<void>> pause_background_work(const Call& call);
  void note_running(const Worker& worker);
  double microseconds_for_turn();
  double microseconds_until_idle(double usual_turn_us);
  void fetch_returned(Worker& worker, const Call& call, Outcome& outcome);
  ChildConfig config(bool will_time, Runtime runtime) const;
  std::shared_ptr<Worker> start_worker(bool will_time, Runtime runtime);
  std::vector<std::shared_ptr<Worker>> lasting_workers() const;

  DeviceInfo info_;
  const Backend& backend_;
  Builders& builders_;
  Access access_;
  std::unique_ptr<Device> device_;
  std::optional<Arena> kernel_arena_;
  std::optional<Arena> trusted_arena_;
  std::optional<PrivateArena> private_arena_;
  Spares spares_;
  std::map<Runtime, std::size_t> restocks_;
  std::shared_ptr<Worker> shared_;
  std::map<Runtime, std::shared_ptr<Worker>> trusted_;
  /// Those that kernels with host code have to themselves.
  std::vector<std::weak_ptr<Worker>> lent_;
  const Worker* ran_last_ = nullptr;
  std::weak_ptr<DeviceLock> lock_;
  double seconds_waited_ = 0;
};

}  // namespace hone
