#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "backend/compiler.hpp"
#include "backend/device.hpp"
#include "trial/timeline.hpp"
#include "trial/verdict.hpp"

namespace hone {

/// One argument of a launch or a call.
struct Operand {
  enum class Kind { value, buffer, stream, structure };

  Kind kind = Kind::value;
  /// A value in the parameter's own type. A buffer's index in the call, which the worker turns into its address.
  std::uint64_t bits = 0;
  /// Has extents if the buffer is passed as a tensor map.
  Tiling tiling;
  /// The bytes to add to a buffer's address.
  std::uint64_t offset = 0;
  /// A structure's numbers and pointers, at any depth. Each has its place in it, and all have their sizes.
  std::vector<Operand> members;
  std::size_t place = 0;
  std::size_t size = 0;
  /// A structure as its function takes it, once the worker has put it together.
  std::vector<std::byte> bytes;
};

/// A kernel's step with every expression worked out.
struct Action {
  Step::Kind kind = Step::Kind::entry;
  /// Its index among the binary's symbols.
  std::size_t symbol = 0;
  std::vector<Operand> operands;
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  /// A launch's shared memory, or what `zero` and `constant` write.
  std::uint64_t bytes = 0;
};

/// How a runner reports a kernel's fault to the worker's main loop, which turns it into a `Rejection`.
class KernelFailure : public std::runtime_error {
 public:
  KernelFailure(Verdict verdict, const std::string& reason, bool fatal = false)
      : runtime_error(reason), verdict(verdict), fatal(fatal) {}

  Verdict verdict;
  /// The process can run nothing more.
  bool fatal;
};

/// Whether a run is timed, and on what state of the caches. A `deferred` one is only queued on the GPU, and starts at
/// `Runner::start_deferred`, so that the judge can time it without its launches.
enum class Clocking { none, cold, warm, deferred };

/// A buffer of the current run, in a worker's process.
struct Placed {
  std::string name;
  std::byte* start = nullptr;
  std::size_t size = 0;
  bool writable = false;
  /// The block that holds it. Null for an exact copy, which has no slack.
  const Block* block = nullptr;
  /// If each repeat of the call has an array of its own, the bytes from one to the next.
  std::size_t stride = 0;
};

/// A tensor that a Python kernel returned, which the judge must copy into one of the call's buffers.
struct Returned {
  std::size_t buffer = 0;
  std::size_t repeat = 0;
  Remote from;
};

/// What the last run left behind. All but the timeline is a Python kernel's.
struct Traces {
  std::vector<Returned> returned;
  /// The names of the device kernels, or on a CPU of PyTorch's operators.
  Strings ran;
  Timeline timeline;
};

/// A loaded binary.
class Module {
 public:
  virtual ~Module() = default;

  /// A Python kernel learns its arguments ahead of the runs that use them.
  virtual void bind(const std::string& /*signature*/, const std::vector<Placed>& /*buffers*/, std::size_t /*repeats*/,
                    std::uint64_t /*stream*/) {}

  /// Performs the actions and waits for all work that they started. Returns the microseconds that they took.
  virtual double run(std::vector<Action>& actions, Clocking clocking) = 0;

  virtual Traces traces() { return {}; }

  /// Gives back the memory that its last results and its library's allocator hold. It must then be bound again.
  virtual void free_caches() {}
};

/// A worker's side of a device.
class Runner {
 public:
  /// The unmapped space on each side of a mapping.
  static constexpr std::size_t kGuardBytes = std::size_t{64} << 20;

  virtual ~Runner() = default;

  virtual std::unique_ptr<Block> map(const Descriptor& shared, std::size_t size, bool writable) = 0;

  /// A copy in an allocation of exactly its size, whose bounds a sanitizer knows.
  virtual std::unique_ptr<Block> exact_copy(const std::byte* from, std::size_t size) = 0;

  virtual std::unique_ptr<Module> load(const Binary& binary) = 0;

  /// As `Module::run`, for host code that is in no binary. Adds what it saw of the device to `traces`.
  virtual double clock(const std::function<void()>& work, Clocking clocking, Traces& traces);

  /// Lets the work of a deferred run start, and waits for it. Host code that waited for the device has not been
  /// deferred: its work is over.
  virtual void start_deferred() {}

  /// Fills a buffer from a tensor at the address `from`, or returns where the judge can fetch that. In a series that
  /// the judge times, the copy is its job, since it is no part of the kernel.
  virtual std::optional<Remote> deliver(const Placed& /*to*/, std::uint64_t from) { return Remote{from}; }

  /// Makes later runs like calls in a busy program, to show whether a kernel orders its work on its stream. That no
  /// longer waits for the default stream; the inputs arrive on it, late; and the outputs are read on it alone. The
  /// buffers' addresses change to those that the kernel must get. Returns the stream.
  virtual std::uint64_t delay_inputs(std::vector<Placed>& /*buffers*/) { return 0; }

  /// Called before and after each run, for a device that `copies`. The second throws `KernelFailure` for the stray
  /// writes that a mapping would have stopped.
  virtual void copy_in(const std::vector<Placed>& /*buffers*/) {}
  virtual void copy_out(const std::vector<Placed>& /*buffers*/) {}
};

}  // namespace hone
