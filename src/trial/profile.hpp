// What is known about why a kernel takes the time that it does. Shares are fractions of one.
#pragma once

#include <array>
#include <map>

#include "trial/evaluation.hpp"

namespace hone {

/// What the compiler gave a device function.
struct Resources {
  /// For each thread. `local_bytes` is its stack frame: spilled registers, and arrays that are indexed at run time.
  int registers = 0;
  int spill_store_bytes = 0;
  int spill_load_bytes = 0;
  int local_bytes = 0;
  /// For each block, without what the launch adds.
  int shared_bytes = 0;
};

/// A device function's instructions as they stand in its code, however often each runs.
struct Instructions {
  /// How many access global memory, by the bytes that they move for a thread.
  std::map<int, int> loads;
  std::map<int, int> stores;
  /// Copies of whole tiles, which no thread's width limits.
  int bulk_copies = 0;
  int barriers = 0;
  int atomics = 0;
  /// The families of tensor-core instructions among them.
  Strings tensor_cores;
};

struct Geometry {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
  std::uint64_t dynamic_shared_bytes = 0;

  double blocks() const { return 1.0 * grid[0] * grid[1] * grid[2]; }
  double threads() const { return 1.0 * block[0] * block[1] * block[2]; }
};

/// How much of a launch a multiprocessor can hold at once.
struct Occupancy {
  /// Zero if not even one fits.
  int blocks = 0;
  /// Of the most warps that it could hold.
  double share = 0;
  /// "threads", "registers", "shared memory" or "blocks".
  std::string limiter;
  /// How many times the grid fills the device.
  double waves = 0;
};

/// A request is one warp's access to memory, and a sector is 32 aligned bytes that it touches.
struct Traffic {
  double requests = 0;
  double sectors = 0;

  double sectors_per_request() const { return requests > 0 ? sectors / requests : 0; }
};

/// What the hardware counted during one launch.
struct Counters {
  double time_us = 0;
  /// Shares of the hardware's peak.
  double dram_throughput = 0;
  double compute_throughput = 0;
  double shared_throughput = 0;
  double achieved_occupancy = 0;
  Traffic loads;
  Traffic stores;
  /// Passes through shared memory, and how many of them were repeats for a bank conflict.
  double shared_passes = 0;
  double bank_conflicts = 0;
  double local_sectors = 0;
};

/// One instruction of a device function's machine code.
struct MachineInstruction {
  std::string text;
  /// Where the source has it, if the build says.
  std::string file;
  int line = 0;
};

/// Its operation without modifiers, such as LDG.
std::string operation_of(const std::string& instruction);

/// A line of source at which warps wait.
struct Stall {
  std::string file;
  int line = 0;
  /// Of all the time that the launch's warps were resident.
  double share = 0;
  /// What they wait for most often.
  std::string reason;
};

struct Launch {
  std::string function;
  /// As the binary spells it.
  std::string symbol;
  Resources resources;
  /// Unknown for a library's function.
  std::optional<Instructions> instructions;
  /// Host code chooses it, unless the kernel has the launch form; then only counters reveal it.
  std::optional<Geometry> geometry;
  std::optional<Occupancy> occupancy;
  std::optional<Counters> counters;
  /// The innermost loop that seems to do most of the work. It is empty if there is none, or no disassembler.
  std::vector<MachineInstruction> hot_loop;
  std::vector<MachineInstruction> machine_code;
  /// The longest few.
  std::vector<Stall> stalls;
};

/// A loop in a compiler's vectorisation report.
struct Loop {
  std::string file;
  int line = 0;
  int column = 0;
  bool vectorised = false;
  /// The vectors' width or the obstacle, in the compiler's words.
  std::string remark;
};

/// One kernel at one shape.
struct Profile {
  Shape axes;
  /// Multiprocessors or cores.
  int processors = 1;
  /// Nothing if the kernel was only built.
  std::optional<Timing> timing;
  std::vector<Launch> launches;
  std::vector<Loop> loops;
  /// What is missing or assumed, and why.
  Strings notes;
};

}  // namespace hone
