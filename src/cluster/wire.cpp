#include "cluster/wire.hpp"

#include "base/embedded.hpp"
#include "base/hash.hpp"
#include "trial/json_mapping.hpp"

namespace hone {

/// Raise it with any change to a message.
constexpr int kProtocol = 2;

HONE_JSON_STRUCT(Request, task, candidates, targets, depth, seed, timed, warm, energy, sanitize, thorough,
                 own_kernels_only, with_limit, cutoffs_us, timeout_s);
HONE_JSON_STRUCT(Candidate, kernel, params, is_baseline);
HONE_JSON_STRUCT(Target, shape, name, weight, on, where);

HONE_JSON_STRUCT(Evaluation, results, warnings, source);
HONE_JSON_STRUCT(Limit, time_us, ceiling, bytes, flops, bytes_vary);
HONE_JSON_STRUCT(DeviceInfo, id, backend, index, is_gpu, copies, name, architecture, extensions, processors,
                 memory_bytes, cache_bytes, most_threads, most_shared_bytes, software, fingerprint, address, host);

HONE_JSON_STRUCT(Profile, axes, processors, timing, launches, loops, notes);
HONE_JSON_STRUCT(Timing, axes, time_us, samples, limit, speedup, warm, sol_score, joules, timeline, library_share);
HONE_JSON_STRUCT(Interval, value, low, high);
HONE_JSON_STRUCT(Launch, function, symbol, resources, instructions, geometry, occupancy, counters, hot_loop,
                 machine_code, stalls);
HONE_JSON_STRUCT(Stall, file, line, share, reason);
HONE_JSON_STRUCT(MachineInstruction, text, file, line);
HONE_JSON_STRUCT(Resources, registers, spill_store_bytes, spill_load_bytes, local_bytes, shared_bytes);
HONE_JSON_STRUCT(Instructions, loads, stores, bulk_copies, barriers, atomics, tensor_cores);
HONE_JSON_STRUCT(Geometry, grid, block, dynamic_shared_bytes);
HONE_JSON_STRUCT(Occupancy, blocks, share, limiter, waves);
HONE_JSON_STRUCT(Counters, time_us, dram_throughput, compute_throughput, shared_throughput, achieved_occupancy, loads,
                 stores, shared_passes, bank_conflicts, local_sectors);
HONE_JSON_STRUCT(Traffic, requests, sectors);
HONE_JSON_STRUCT(Loop, file, line, column, vectorised, remark);

std::string wire_version(const std::string& release) {
  Strings parts = {std::to_string(kProtocol)};
  for (const EmbeddedFile& file : shipped_files()) {
    if (!file.name.starts_with("tasks/")) parts.emplace_back(file.bytes);
  }
  return fmt::format("{} ({})", release, hash_of(parts).substr(0, 8));
}

template <class Value>
Json to_wire(const Value& value) {
  return write_json(value);
}

template <class Value>
Value from_wire(const Json& json) {
  return read_json<Value>(json);
}

#define HONE_ON_THE_WIRE(Value)        \
  template Json to_wire(const Value&); \
  template Value from_wire(const Json&)
HONE_ON_THE_WIRE(Request);
HONE_ON_THE_WIRE(Evaluation);
HONE_ON_THE_WIRE(Profile);
HONE_ON_THE_WIRE(DeviceInfo);
HONE_ON_THE_WIRE(std::vector<Limit>);
#undef HONE_ON_THE_WIRE

}  // namespace hone
