// Where warps wait. Nsight Compute samples each instruction, and the disassembly tells its line.
#include <algorithm>

#include "backend/cuda/profiling.hpp"

namespace hone {
namespace {

constexpr std::size_t kMostStalls = 5;

/// Nsight Compute's names for the commoner reasons, and what the warp waits for.
std::string wait_named(const std::string& name) {
  static const std::map<std::string, std::string> kWaits = {{"long_sb", "a load from global or local memory"},
                                                            {"short_sb", "shared memory or a special function"},
                                                            {"lg", "room in the queue to global memory"},
                                                            {"mio", "room in the queue to shared memory"},
                                                            {"barrier", "a barrier"},
                                                            {"membar", "a memory fence"},
                                                            {"math", "a busy arithmetic unit"},
                                                            {"gmma", "a warpgroup's MMA"},
                                                            {"wait", "the result of arithmetic"},
                                                            {"not_selected", "its turn"},
                                                            {"no_inst", "an instruction to be fetched"},
                                                            {"branch_resolving", "a branch"},
                                                            {"drain", "its stores, before it ends"}};
  return kWaits.contains(name) ? kWaits.at(name) : name;
}

/// One launch's table. Its rows are the function's instructions, in order.
struct SampleTable {
  std::string symbol;
  Strings header;
  std::vector<Strings> rows;
};

std::vector<SampleTable> tables_in(const std::string& report) {
  std::vector<SampleTable> tables;
  for (const std::string& line : split(report, '\n')) {
    Strings cells = quoted_cells(line);
    if (cells.size() < 2) continue;
    if (cells[0] == "Kernel Name") {
      tables.push_back({cells[1]});
    } else if (!tables.empty()) {
      (cells[0] == "Address" ? tables.back().header : tables.back().rows.emplace_back()) = std::move(cells);
    }
  }
  return tables;
}

/// None unless the samples are of this very code.
std::vector<Stall> stalls_in(const SampleTable& table, const std::vector<MachineInstruction>& code) {
  constexpr std::string_view kPrefix = "stall_";
  std::map<std::pair<std::string, int>, std::map<std::string, double>> by_line;
  double all = 0;
  for (std::size_t i = 0; i < std::min(table.rows.size(), code.size()); ++i) {
    const Strings& row = table.rows[i];
    if (operation_of(row[1]) != operation_of(code[i].text)) return {};
    for (std::size_t column = 0; column < std::min(row.size(), table.header.size()); ++column) {
      const std::string& name = table.header[column];
      if (!name.starts_with(kPrefix) || contains(name, '(')) continue;
      const double samples = std::strtod(replace_all(row[column], ",", "").c_str(), nullptr);
      all += samples;
      // A selected warp is issuing.
      if (samples > 0 && name != "stall_selected")
        by_line[{code[i].file, code[i].line}][name.substr(kPrefix.size())] += samples;
    }
  }
  std::vector<Stall> stalls;
  for (const auto& [place, by_reason] : by_line) {
    const auto commonest = std::ranges::max_element(by_reason, {}, [](const auto& one) { return one.second; });
    Stall& stall = stalls.emplace_back(Stall{place.first, place.second, 0, wait_named(commonest->first)});
    for (const auto& one : by_reason) stall.share += one.second / all;
  }
  std::ranges::stable_sort(stalls, std::greater(), &Stall::share);
  stalls.resize(std::min(stalls.size(), kMostStalls));
  return stalls;
}

}  // namespace

void add_stalls(std::vector<Launch>& launches, const std::string& report) {
  const std::vector<SampleTable> tables = tables_in(report);
  for (std::size_t i = 0; i < std::min(tables.size(), launches.size()); ++i) {
    if (tables[i].symbol == launches[i].symbol) launches[i].stalls = stalls_in(tables[i], launches[i].machine_code);
  }
}

}  // namespace hone
