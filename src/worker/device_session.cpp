#include "worker/device_session.hpp"

#include <algorithm>
#include <thread>

#include "base/clock.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

/// A call's time on the host is left out of a deferred series, as it is of any time on a GPU, up to this much.
constexpr double kLongestLaunchUs = 250;
constexpr double kLongestExchangeUs = 1000;

/// The workers that any session of this process has started, by their device.
class WorkerRegistry {
 public:
  void add(const DeviceInfo& device, pid_t worker) {
    const std::lock_guard lock(mutex_);
    living_on(device).push_back(worker);
  }

  std::size_t count(const DeviceInfo& device) {
    const std::lock_guard lock(mutex_);
    return living_on(device).size();
  }

 private:
  std::vector<pid_t>& living_on(const DeviceInfo& device) {
    std::vector<pid_t>& workers = workers_[device.address.empty() ? device.id : device.address];
    std::erase_if(workers, std::not_fn(is_living_child));
    return workers;
  }

  std::mutex mutex_;
  std::map<std::string, std::vector<pid_t>> workers_;
};

WorkerRegistry& worker_registry() {
  static WorkerRegistry only;
  return only;
}

}  // namespace

DeviceSession::DeviceSession(DeviceInfo info, Builders& builders, Access access)
    : info_(std::move(info)),
      backend_(backend_named(info_.backend)),
      builders_(builders),
      access_(std::move(access)),
      spares_([this](Runtime runtime) { return start_worker(true, runtime); }) {}

DeviceSession::~DeviceSession() {
  // Tearing down a GPU context takes a tenth of a second, so the workers do it side by side.
  for (const std::shared_ptr<Worker>& worker : lasting_workers()) worker->start_to_end();
}

std::vector<std::shared_ptr<Worker>> DeviceSession::lasting_workers() const {
  std::vector<std::shared_ptr<Worker>> workers = {shared_};
  for (const auto& [runtime, worker] : trusted_) workers.push_back(worker);
  std::erase(workers, nullptr);
  return workers;
}

Device& DeviceSession::device() {
  if (!device_) device_ = backend_.open_device(info_, [&](const BuildJob& job) { return builders_.build(job, info_); });
  return *device_;
}

Arena& DeviceSession::kernel_arena() {
  spares_.forget_ended();
  return kernel_arena_ ? *kernel_arena_ : kernel_arena_.emplace(device());
}

Arena& DeviceSession::trusted_arena() { return trusted_arena_ ? *trusted_arena_ : trusted_arena_.emplace(device()); }

PrivateArena& DeviceSession::private_arena() {
  return private_arena_ ? *private_arena_ : private_arena_.emplace(device());
}

void DeviceSession::start_spares(std::size_t count, Runtime runtime) { spares_.stock(count, runtime); }

void DeviceSession::restock(Runtime runtime) {
  // Each holds a context on the device, and about a gigabyte of the host's memory.
  const auto most = static_cast<std::size_t>(std::clamp(usable_cores() / 2, 1, 6));
  start_spares(std::min(2 * restocks_[runtime]++, most), runtime);
}

std::shared_ptr<Worker> DeviceSession::worker_for(bool host_code, Runtime runtime) {
  if (!host_code && has_shared_worker()) return shared_;
  std::shared_ptr<Worker> worker = spares_.take(runtime);
  // A search whose kernels have killed one shared worker will kill more.
  if (!host_code && std::exchange(shared_, worker) != nullptr) start_spares(1);
  std::erase_if(lent_, [](const std::weak_ptr<Worker>& earlier) { return earlier.expired(); });
  if (host_code) lent_.push_back(worker);
  return worker;
}

Worker& DeviceSession::trusted_worker(Runtime runtime) {
  std::shared_ptr<Worker>& worker = trusted_[runtime];
  if (!worker || !worker->alive()) worker = start_worker(false, runtime);
  return *worker;
}

std::shared_ptr<Worker> DeviceSession::worker_under_tool(const Strings& command, Runtime runtime) {
  ChildConfig watched = config(false, runtime);
  watched.sanitized = true;
  watched.access.readable.push_back(fs::canonical(command.front()).parent_path().parent_path());
  return std::make_shared<Worker>(watched, command);
}

void DeviceSession::note_running(const Worker& worker) {
  if (std::ranges::any_of(lent_, [&](const std::weak_ptr<Worker>& lent) { return lent.lock().get() == &worker; }))
    ran_last_ = &worker;
}

Outcome DeviceSession::run(Worker& worker, const Call& call, Clocking clocking, double timeout_s) {
  const auto holds = clocking != Clocking::none ? pause_background_work(call) : std::vector<std::shared_ptr<void>>();
  if (clocking == Clocking::cold && !info_.copies) device().flush_caches();
  device().settle();
  note_running(worker);
  Outcome outcome = worker.run(call, clocking, timeout_s);
  fetch_returned(worker, call, outcome);
  return outcome;
}

Outcome DeviceSession::run_series(Worker& worker, const Call& call, double timeout_s,
                                  const std::function<void()>& load_late) {
  const std::vector<std::shared_ptr<void>> holds = pause_background_work(call);
  note_running(worker);
  Outcome queued;
  if (load_late) {
    device().settle();
    queued = worker.run(call, Clocking::deferred, timeout_s);
    if (queued.rejection) return queued;
    load_late();
  }
  device().flush_caches();
  device().settle();
  const double usual_turn_us = info_.is_gpu ? microseconds_for_turn() : 0;
  // A GPU's worker would add a flush and a head start to a timed run. A CPU's only wakes its threads.
  Outcome outcome = load_late ? worker.start_deferred(timeout_s)
                              : worker.run(call, info_.is_gpu ? Clocking::none : Clocking::cold, timeout_s);
  outcome.time_us = outcome.round_trip_us + (info_.is_gpu ? microseconds_until_idle(usual_turn_us) : 0);
  if (load_late) outcome.traces = queued.traces;
  if (queued.round_trip_us > kLongestLaunchUs * static_cast<double>(call.repeats) + kLongestExchangeUs)
    outcome.time_us = std::max(outcome.time_us, queued.round_trip_us);
  fetch_returned(worker, call, outcome);
  return outcome;
}

/// Processes take turns on a GPU, so the judge's smallest kernel waits for a time slice of any that has work there.
double DeviceSession::microseconds_for_turn() {
  const Buffer marker = private_arena().allocate("marker", Type::u8, 1);
  const Stopwatch stopwatch;
  device().sweep(Fill{marker.elements()}, 1);
  device().settle();
  return stopwatch.microseconds();
}

/// For a worker that answered with work still on the GPU. Zero if the judge gets two turns as quickly as usual.
double DeviceSession::microseconds_until_idle(double usual_turn_us) {
  constexpr double kContextSwitchUs = 300;
  constexpr double kLongestUs = 1e6;
  const Stopwatch stopwatch;
  double busy_us = 0;
  for (int quick_turns = 0; quick_turns < 2 && busy_us < kLongestUs;) {
    const bool is_quick = microseconds_for_turn() < 2 * usual_turn_us + kContextSwitchUs;
    quick_turns = is_quick ? quick_turns + 1 : 0;
    if (!is_quick) busy_us = stopwatch.microseconds();
    // The GPU turns to another process only once the judge has left it.
    std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(kContextSwitchUs));
  }
  return busy_us;
}

/// Keeps builders and starting workers from disturbing a timed run, for as long as the result lives.
std::vector<std::shared_ptr<void>> DeviceSession::pause_background_work(const Call& call) {
  // Host code competes for the cores even when its kernels run elsewhere.
  const bool needs_cores = call.binary->host_code || !info_.is_gpu;
  std::vector<std::shared_ptr<void>> holds = spares_.pause_background_work(needs_cores);
  if (needs_cores) holds.push_back(std::make_shared<Builders::Pause>());
  return holds;
}

/// The worker is stopped, so the copy costs the kernel no time, and no thread of it can still be writing ahead.
void DeviceSession::fetch_returned(Worker& worker, const Call& call, Outcome& outcome) {
  // Only Python returns tensors. Other host code would be forging the reply, to have the judge do its copying.
  if (call.signature.empty() || outcome.rejection) return;
  for (const Returned& returned : outcome.traces.returned) {
    if (returned.buffer >= call.buffers.size() || returned.repeat >= call.repeats) continue;
    const Buffer to = call.buffers[returned.buffer].at_repeat(returned.repeat);
    if (to.role == Role::in || device().fetch(to.data(), worker.id(), returned.from, to.size())) continue;
    outcome.rejection = {Verdict::violation, fmt::format("the '{}' that it returns has no memory", to.name)};
    return;
  }
}

std::shared_ptr<DeviceLock> DeviceSession::lock() {
  std::shared_ptr<DeviceLock> held = lock_.lock();
  if (held) return held;
  lock_ = held =
      std::make_shared<DeviceLock>(info_, [&] { on_wait("waiting for another hone to finish with " + info_.id); });
  seconds_waited_ += held->seconds_waited();
  return held;
}

std::size_t DeviceSession::own_processes() const { return 1 + worker_registry().count(info_); }

Strings DeviceSession::disturbances() { return device().disturbances(own_processes()); }

std::shared_ptr<Worker> DeviceSession::start_worker(bool will_time, Runtime runtime) {
  auto worker = std::make_shared<Worker>(config(will_time, runtime));
  worker_registry().add(info_, worker->id());
  return worker;
}

std::size_t DeviceSession::free_bytes_at_rest() {
  spares_.await_endings();
  return device().free_bytes();
}

void DeviceSession::free_unused_private_memory() {
  if (private_arena_) private_arena_->free_unused();
}

void DeviceSession::release_memory(bool amid_judging) {
  spares_.await_endings();
  for (std::optional<Arena>* arena : {&kernel_arena_, &trusted_arena_}) {
    if (*arena) (*arena)->trim(0, 0);
  }
  free_unused_private_memory();
  for (const std::shared_ptr<Worker>& worker : lasting_workers()) worker->tidy();
  for (const std::weak_ptr<Worker>& lent : lent_) {
    const std::shared_ptr<Worker> worker = lent.lock();
    if (worker && !(amid_judging && worker.get() == ran_last_)) worker->tidy();
  }
}

ChildConfig DeviceSession::config(bool will_time, Runtime runtime) const {
  return {.backend = info_.backend,
          .device_index = info_.index,
          .uses_gpu = info_.is_gpu,
          .will_time = will_time,
          .runtime = runtime,
          .access = access_};
}

}  // namespace hone
