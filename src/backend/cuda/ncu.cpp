// What to ask of Nsight Compute, and how to read its answer.
#include <algorithm>
#include <cstdio>

#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"

namespace hone {
namespace {

/// A metric, and where in a launch it goes.
struct Metric {
  std::string name;
  void (*take)(Launch& launch, double value);
};

const std::vector<Metric>& metrics() {
  // clang-format off
  static const std::vector<Metric> all = {
      {"gpu__time_duration.sum", [](Launch& to, double ns) { to.counters->time_us = ns / 1000; }},
      {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", [](Launch& to, double pct) { to.counters->dram_throughput = pct / 100; }},
      {"sm__throughput.avg.pct_of_peak_sustained_elapsed", [](Launch& to, double pct) { to.counters->compute_throughput = pct / 100; }},
      {"sm__warps_active.avg.pct_of_peak_sustained_active", [](Launch& to, double pct) { to.counters->achieved_occupancy = pct / 100; }},
      {"l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum", [](Launch& to, double n) { to.counters->loads.requests = n; }},
      {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", [](Launch& to, double n) { to.counters->loads.sectors = n; }},
      {"l1tex__t_requests_pipe_lsu_mem_global_op_st.sum", [](Launch& to, double n) { to.counters->stores.requests = n; }},
      {"l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", [](Launch& to, double n) { to.counters->stores.sectors = n; }},
      {"l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum", [](Launch& to, double n) { to.counters->local_sectors += n; }},
      {"l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum", [](Launch& to, double n) { to.counters->local_sectors += n; }},
      {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", [](Launch& to, double n) { to.counters->bank_conflicts = n; }},
      {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", [](Launch& to, double n) { to.counters->shared_passes = n; }},
      {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.pct_of_peak_sustained_elapsed", [](Launch& to, double pct) { to.counters->shared_throughput = pct / 100; }},
      {"launch__registers_per_thread", [](Launch& to, double n) { to.resources.registers = static_cast<int>(n); }},
      {"launch__shared_mem_per_block_static", [](Launch& to, double n) { to.resources.shared_bytes = static_cast<int>(n); }},
      {"launch__shared_mem_per_block_dynamic", [](Launch& to, double n) { to.geometry->dynamic_shared_bytes = static_cast<std::uint64_t>(n); }}};
  // clang-format on
  return all;
}

std::array<unsigned, 3> parse_extents(const std::string& text) {
  std::array<unsigned, 3> extents = {1, 1, 1};
  std::sscanf(text.c_str(), "(%u, %u, %u)", &extents[0], &extents[1], &extents[2]);
  for (unsigned& extent : extents) extent = std::max(extent, 1U);
  return extents;
}

void fail_if_refused(const std::string& output) {
  if (output.find("ERR_NVGPUCTRPERM") != std::string::npos) {
    throw MachineFault(
        "the driver keeps them for administrators (ERR_NVGPUCTRPERM), and a kernel never runs with those rights; load "
        "the nvidia module with NVreg_RestrictProfilingToAdminUsers=0");
  }
  Strings complaints;
  for (const std::string& line : split(output, '\n')) {
    for (const std::string_view mark : {"==ERROR== ", "==WARNING== "}) {
      if (line.starts_with(mark) && complaints.size() < 4) add_once(complaints, line.substr(mark.size(), 300));
    }
  }
  if (!complaints.empty()) throw MachineFault("Nsight Compute says: " + join(complaints, " "));
}

Strings ncu_with(const std::string& options) {
  const std::optional<fs::path> program = toolkit_program("ncu");
  if (!program) throw MachineFault("Nsight Compute (ncu) is neither in the CUDA toolkit nor on the PATH");
  Strings command = {*program};
  // By default it would lock the GPU's clocks, which belong to everyone on the machine.
  append(command, words(fmt::format("--clock-control none --target-processes application-only --launch-count {} "
                                    "--csv --print-units base --print-kernel-base mangled {}",
                                    kMostCountedLaunches, options)));
  return command;
}

}  // namespace

Strings ncu_command() { return ncu_with("--metrics " + join(names_of(metrics()), ",")); }

Strings ncu_sampling_command(const std::string& file) {
  return ncu_with("--section SourceCounters --page source --print-source sass --log-file " + file);
}

Strings quoted_cells(const std::string& line) {
  if (!line.starts_with('"')) return {};
  const Strings pieces = split(line, '"');
  Strings cells;
  for (std::size_t i = 1; i + 1 < pieces.size(); i += 2) cells.push_back(pieces[i]);
  return cells;
}

std::vector<Launch> read_ncu_output(const std::string& output) {
  std::vector<Launch> launches;
  Strings header;
  std::string last_id;
  for (const std::string& line : split(output, '\n')) {
    const Strings cells = quoted_cells(line);
    if (contains(cells, "Metric Value")) header = cells;
    // The columns differ between versions, and a row leaves out the last ones if they are empty.
    std::map<std::string, std::string> row;
    for (std::size_t i = 0; i < std::min(header.size(), cells.size()); ++i) row[header[i]] = cells[i];
    const Metric* metric = find_named(metrics(), row["Metric Name"]);
    const std::string value = replace_all(row["Metric Value"], ",", "");
    if (metric == nullptr || value.find_first_of("0123456789") != 0) continue;
    if (std::exchange(last_id, row["ID"]) != row["ID"] || launches.empty()) {
      launches.push_back({.symbol = row["Kernel Name"],
                          .geometry = Geometry{parse_extents(row["Grid Size"]), parse_extents(row["Block Size"])},
                          .counters = Counters()});
    }
    metric->take(launches.back(), std::strtod(value.c_str(), nullptr));
  }
  // After a failure it may still print what it knew without counting.
  std::erase_if(launches, [](const Launch& launch) { return launch.counters->time_us <= 0; });
  if (launches.empty()) fail_if_refused(output);
  return launches;
}

}  // namespace hone
