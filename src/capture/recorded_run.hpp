// One run of a user's program, as the recorder in it has logged it.
#pragma once

#include <array>
#include <cstdint>

#include "base/files.hpp"
#include "base/text.hpp"

namespace hone {

/// What a pointer among a launch's parameters pointed to, up to the end of its allocation.
struct RecordedMemory {
  std::size_t parameter = 0;
  /// Of the pointer within that parameter.
  std::size_t place = 0;
  std::uint64_t address = 0;
  std::size_t size = 0;
  /// The bytes at its start that the launch left as they were.
  std::size_t unchanged = 0;
  /// Holds the bytes from before the launch.
  fs::path file;
};

struct RecordedLaunch {
  /// Demangled.
  std::string symbol;
  /// The grid's three, the block's three, and the bytes of shared memory.
  std::array<std::int64_t, 7> sizes{};
  /// The bytes of each.
  std::vector<std::vector<std::uint8_t>> parameters;
  std::vector<RecordedMemory> memory;
};

struct KernelTime {
  std::string name;
  std::uint64_t launches = 0;
  double time_us = 0;
};

struct RecordedRun {
  /// The longest first.
  std::vector<KernelTime> kernels;
  /// The first few different ones of the kernel that was asked for.
  std::vector<RecordedLaunch> launches;
};

/// Runs the program to its end, unconfined, with `variables` from `Profiler::recording_environment` for that folder.
/// Throws `BadInput` if it fails or launches no kernel.
RecordedRun record(const Strings& program, const Strings& variables, const fs::path& folder);

}  // namespace hone
