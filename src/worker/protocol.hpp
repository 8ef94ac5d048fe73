// What the judge and its child processes say to each other. Every message gets one answer.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/runner.hpp"
#include "base/channel.hpp"

namespace hone {

/// What a confined child may read, besides the system's programs and libraries.
struct Access {
  Strings readable;
  /// Folders and files that stay out of reach even where they lie below a readable folder.
  Strings hidden;
};

/// The first message to a child.
struct ChildConfig {
  /// A worker's back end; "" makes a builder.
  std::string backend;
  /// The back end of a builder that compiles in a device's driver, and does nothing else.
  std::string driver;
  int device_index = 0;
  bool uses_gpu = false;
  bool will_time = false;
  /// It runs under a sanitizer or a profiler, and gives each buffer an allocation of exactly its size.
  bool sanitized = false;
  /// A builder with another than `native` runs a kernel's own code, and so is confined as a worker is.
  Runtime runtime = Runtime::native;
  /// It only prepares for such children, and forks them.
  bool is_fork_server = false;
  Access access;
};

/// A block for the worker to map. Its descriptor travels with the request.
struct Share {
  std::uint64_t id = 0;
  std::size_t size = 0;
  bool writable = false;
};

/// A buffer within a shared block.
struct Region {
  std::string name;
  std::uint64_t share = 0;
  std::size_t offset = 0;
  std::size_t size = 0;
  std::size_t stride = 0;
};

/// To a worker. It does the parts in this order.
struct WorkRequest {
  /// Shares and modules that are no longer needed.
  std::vector<std::uint64_t> forget;
  std::vector<Share> map;
  /// The module that `load` makes and that the actions use.
  std::uint64_t module = 0;
  std::optional<Binary> load;
  /// For Python they come with the signature, and stay in place for the run.
  std::vector<Region> regions;
  /// See `Module::bind`.
  std::string signature;
  std::vector<Action> actions;
  /// How many times to perform the actions, back to back.
  std::size_t repeats = 1;
  Clocking clocking = Clocking::none;
  /// See `Runner::delay_inputs`.
  bool delays_inputs = false;
  /// See `Runner::start_deferred`.
  bool starts_deferred = false;
  /// See `Module::free_caches`.
  bool frees_caches = false;
};

/// Answers a configuration, a request, or a build job that met a fault of the machine.
struct Reply {
  Verdict verdict = Verdict::pass;
  std::string reason;
  /// The child can do nothing more.
  bool fatal = false;
  double time_us = 0;
  Traces traces;
};

/// Defined for the messages above, `BuildJob` and `Binary`.
template <class Message>
Packet pack(Message message);

/// Nothing if the packet is not such a message.
template <class Message>
std::optional<Message> unpack(const Packet& packet);

}  // namespace hone
