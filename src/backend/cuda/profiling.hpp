// The pieces that profiler.cpp puts together.
#pragma once

#include "backend/profiler.hpp"

namespace hone {

const Profiler& cuda_profiler();

/// Each `__global__` function in the log of `ptxas -v`, with its symbol and resources.
std::vector<Launch> read_ptxas_log(const std::string& log);

/// Those of a function and of all that it calls.
Instructions read_ptx(const std::string& ptx, const std::string& symbol);

/// The threads that a function's `__launch_bounds__` allow a block, if it has any.
std::optional<int> launch_bound(const std::string& ptx, const std::string& symbol);

/// The most threads with that many registers each that fit in a multiprocessor.
int threads_by_registers(int registers);

/// What one multiprocessor of an architecture can hold.
struct Multiprocessor {
  /// The architecture's.
  std::string name;
  int warps = 0;
  int blocks = 0;
  int shared_kib = 0;
  /// How many the architecture's best-known device has.
  int typical_count = 0;
};

const std::vector<Multiprocessor>& multiprocessors();

/// Nothing for an architecture that is not among `multiprocessors`.
std::optional<Occupancy> occupancy_of(const Resources& resources, const Geometry& geometry, const DeviceInfo& device);

/// `Profiler::recording_environment`, with this library of CUPTI.
Strings recorder_environment(const fs::path& folder, const std::string& kernel, const std::string& cupti);

/// A function's instructions, from the text of `nvdisasm`; and those of the loop that seems to do most of its work.
std::vector<MachineInstruction> read_machine_code(const std::string& listing, const std::string& symbol);
std::vector<MachineInstruction> read_hot_loop(const std::string& listing, const std::string& symbol);

/// That text for a cubin in the working folder, to go into a binary's listing; or "" without the program.
std::string disassemble(const fs::path& cubin);

/// So that all of Nsight Compute's table fits in the output that is kept of a worker.
inline constexpr std::size_t kMostCountedLaunches = 6;

/// Throws `MachineFault` if Nsight Compute is not installed.
Strings ncu_command();
Strings ncu_sampling_command(const std::string& file);

/// Of a line of Nsight Compute's. Every cell is quoted, and may hold commas.
Strings quoted_cells(const std::string& line);

/// From the file that the sampling command wrote, to each launch that has its machine code.
void add_stalls(std::vector<Launch>& launches, const std::string& report);

/// The launches in its output, with their symbol, geometry, counters and some resources.
/// Throws `MachineFault` if there are none and it gives a reason.
std::vector<Launch> read_ncu_output(const std::string& output);

}  // namespace hone
