#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "backend/sweeps/compare.hpp"
#include "backend/sweeps/draw.hpp"
#include "backend/sweeps/tolerance.hpp"
#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace hone {

struct DeviceInfo {
  /// As `--device` takes it: `cpu`, `cuda:0`, `opencl:1`.
  std::string id;
  std::string backend;
  /// What its back end knows it by, in any process.
  int index = 0;
  bool is_gpu = false;
  /// It cannot share memory between processes. The judge's side is then the host's, and workers copy to and fro.
  bool copies = false;
  std::string name;
  /// `sm_90`, `x86_64`.
  std::string architecture;
  /// A CPU's vector and matrix extensions, as Linux names them.
  Strings extensions;
  /// Multiprocessors or cores.
  int processors = 1;
  std::size_t memory_bytes = 0;
  /// The last level's.
  std::size_t cache_bytes = 0;
  /// The most that one block can have. Zero where only a launch can tell.
  int most_threads = 0;
  int most_shared_bytes = 0;
  /// The driver and compiler, in words.
  std::string software;
  /// Changes with anything in the hardware or software that could change a binary or a time.
  std::string fingerprint;
  /// Tells a GPU from its twins, whatever `CUDA_VISIBLE_DEVICES` says: its place on the PCI bus. Two back
  /// ends that drive the same hardware give the same address, or one gives the other's id.
  std::string address;
  /// The machine that has it, if a worker drives it.
  std::string host;

  bool is_host() const { return !is_gpu && !copies; }
  bool judges_in_host_memory() const { return !is_gpu || copies; }
};

/// Memory on a device. Its address means something only to that device, in this process.
class Block {
 public:
  virtual ~Block() = default;

  std::byte* address = nullptr;
  std::size_t size = 0;
  /// Lets a worker map the block, if it was allocated for that.
  Descriptor descriptor;
};

/// Memory that a worker has allocated for itself.
struct Remote {
  /// In the worker's process; or, with a handle, from the start of the allocation that this names.
  std::uint64_t address = 0;
  std::vector<std::uint8_t> handle;
};

using Sweep = std::variant<Fill, Plant, Convert, Perturb, Survey, AddSensitivity, ScaleSensitivity, AddNoise, AddSteps,
                           AddRoundingSample, Compare, FillGaps, Inspect>;

/// The judge's side of a device. Operations take effect in order, but perhaps only by the next `settle`.
/// Failures are `MachineFault`s.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;
  virtual std::size_t free_bytes() = 0;

  /// Memory that only the judge can reach.
  virtual std::unique_ptr<Block> allocate(std::size_t size) = 0;

  /// Memory for workers to map. `size` is a multiple of `page_size`.
  virtual std::unique_ptr<Block> allocate_shared(std::size_t size) = 0;
  virtual std::size_t page_size() const = 0;

  virtual void set(std::byte* to, std::uint8_t value, std::size_t size) = 0;
  virtual void copy(std::byte* to, const std::byte* from, std::size_t size) = 0;
  virtual void upload(std::byte* to, const void* from, std::size_t size) = 0;
  virtual void download(void* to, const std::byte* from, std::size_t size) = 0;

  /// Copies out of a worker that is stopped. False if it has no such memory.
  virtual bool fetch(std::byte* to, pid_t worker, const Remote& from, std::size_t size) = 0;

  virtual Tally sweep(const Sweep& sweep, std::uint64_t items) = 0;

  /// Finishes all work, so that a worker may start.
  virtual void settle() = 0;

  /// Empties the caches before a timed run, on devices where the worker does not do that itself.
  virtual void flush_caches() = 0;

  /// What would distort a time taken now, in words: throttling, or other users. `own_processes` counts hone's.
  virtual Strings disturbances(std::size_t /*own_processes*/) { return {}; }

  /// Since some moment in the past, if the device can tell.
  virtual std::optional<double> joules_used() { return std::nullopt; }
};

}  // namespace hone
