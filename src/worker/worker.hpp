#pragma once

#include <csignal>
#include <map>
#include <memory>
#include <optional>

#include "backend/backend.hpp"
#include "worker/buffer.hpp"
#include "worker/child.hpp"

namespace hone {

/// All that a worker needs to run a kernel at one shape.
struct Call {
  /// A worker keeps the module loaded for as long as this pointer has owners.
  std::shared_ptr<const Binary> binary;
  Buffers buffers;
  std::vector<Action> setup;
  std::vector<Action> actions;
  /// The shape and the scalars, in words. `setup` runs again whenever they change.
  std::string setting;
  std::size_t repeats = 1;
  /// See `Runner::delay_inputs`.
  bool delays_inputs = false;

  /// For Python, in place of `setup` and of the actions' operands.
  std::string signature;
  /// A first call with its buffers may compile, and on a CPU is watched for the operators that it uses. A repeat is
  /// not bound again: binding runs Python outside the clock, and by then the buffers may hold new inputs.
  enum class Occasion { first, first_timed, later, repeat } occasion = Occasion::later;
};

struct Outcome {
  std::optional<Rejection> rejection;
  /// What the worker measured, and the whole exchange on the judge's clock.
  double time_us = 0;
  double round_trip_us = 0;
  Traces traces;
};

/// The judge's handle on a worker process. Once it has loaded host code, the process is stopped whenever it has no
/// request, so that no thread of a kernel can work early, work late, or take time from another.
class Worker {
 public:
  Worker(const ChildConfig& config, const Strings& wrapper = {}) : child_(config, wrapper) {}

  /// Maps the buffers, loads the binary and calls `setup`, as far as that has not been done.
  std::optional<Rejection> prepare(const Call& call, double timeout_s);

  /// Runs a prepared call.
  Outcome run(const Call& call, Clocking clocking, double timeout_s);

  /// See `Runner::start_deferred`.
  Outcome start_deferred(double timeout_s) { return exchange({.starts_deferred = true}, {}, timeout_s); }

  /// Lets go of memory and modules that the judge no longer has, and of what its libraries cache.
  void tidy();

  /// Since its last `prepare`. A call must then be prepared as a first one.
  bool was_tidied() const { return was_tidied_; }

  /// Ends the process gently, and returns all that it printed.
  std::string dismiss();
  std::string file_left(const std::string& name) const { return child_.file_left(name); }

  /// Kills the process without waiting for it.
  void start_to_end() { child_.process().signal(SIGKILL); }

  /// The blocks and binaries that it has been lent.
  std::vector<std::shared_ptr<const void>> borrowed() const;

  pid_t id() { return child_.process().id(); }
  bool alive() const { return child_.alive(); }

  void await_ready() { child_.await_ready(); }

  /// Stops a worker that is still starting, for as long as the result has owners.
  std::shared_ptr<void> hold_if_starting();

 private:
  /// Something that the worker holds for as long as the judge does.
  struct SharedResource {
    std::weak_ptr<const void> owner;
    std::uint64_t id = 0;
    std::string prepared_setting;
  };
  /// A block and whether it is writable, or a binary.
  using ResourceKey = std::pair<const void*, bool>;

  std::vector<std::uint64_t> take_expired();
  Outcome exchange(const WorkRequest& request, std::vector<Descriptor> descriptors, double timeout_s);
  std::vector<Region> regions_of(const Call& call) const;
  Rejection explain_silence(double timeout_s);

  Child child_;
  std::map<ResourceKey, SharedResource> resources_;
  std::uint64_t last_id_ = 0;
  bool has_host_code_ = false;
  bool was_tidied_ = false;
  std::string output_;
};

}  // namespace hone
