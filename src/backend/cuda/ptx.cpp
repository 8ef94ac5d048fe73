// Reads ptxas's log and the PTX, which every build can give without a GPU or a disassembler.
#include <algorithm>

#include "backend/cuda/profiling.hpp"

namespace hone {
namespace {

/// The 12 in "12 bytes smem" for the label " bytes smem", or 0.
int number_before(const std::string& line, std::string_view label) {
  const std::size_t end = line.find(label);
  if (end == std::string::npos || end == 0) return 0;
  return std::atoi(line.c_str() + (line.find_last_not_of("0123456789", end - 1) + 1));
}

/// The words of each function's body, by its symbol.
std::map<std::string, Strings> function_bodies(const std::string& ptx) {
  std::map<std::string, Strings> bodies;
  Strings* body = nullptr;
  for (const std::string& line : split(ptx, '\n')) {
    std::string code = line.substr(0, line.find("//"));
    std::ranges::replace_if(
        code, [](char letter) { return contains(std::string_view("(){},;"), letter); }, ' ');
    const Strings pieces = words(code);
    if (contains(pieces, ".entry") || contains(pieces, ".func")) {
      body = &bodies[pieces.back()];
    } else if (body != nullptr) {
      append(*body, pieces);
    }
  }
  return bodies;
}

/// 16 for the parts of `ld.global.v4.f32`.
int access_bytes(const Strings& parts) {
  int lanes = 1;
  for (const std::string& part : parts) {
    if (part == "v2" || part == "v4" || part == "v8") lanes = part[1] - '0';
  }
  return parts.back().empty() ? 0 : lanes * std::atoi(parts.back().c_str() + 1) / 8;
}

/// The size is the first bare number among the operands, and the others are in brackets.
int copy_bytes(const Strings& body, std::size_t place) {
  for (std::size_t i = place + 1; i < std::min(body.size(), place + 10); ++i) {
    if (body[i] == "4" || body[i] == "8" || body[i] == "16") return std::stoi(body[i]);
  }
  return 16;
}

void count_instruction(const Strings& body, std::size_t place, Instructions& found) {
  const Strings parts = split(body[place], '.');
  if (parts.size() < 2) return;
  const std::string& family = parts.front();
  const bool is_global = contains(parts, "global");
  if ((family == "ld" || family == "ldu") && is_global) ++found.loads[access_bytes(parts)];
  if (family == "st" && is_global) ++found.stores[access_bytes(parts)];
  if (family == "cp" && is_global)
    ++(contains(parts, "bulk") ? found.bulk_copies : found.loads[copy_bytes(body, place)]);
  if (family == "bar" || family == "barrier") found.barriers += contains(parts, "warp") ? 0 : 1;
  if (family == "atom" || family == "red") ++found.atomics;
  if (family == "mma" || parts[1] == "mma" || parts[1] == "mma_async") add_once(found.tensor_cores, family);
}

}  // namespace

std::vector<Launch> read_ptxas_log(const std::string& log) {
  std::vector<Launch> functions;
  for (const std::string& line : split(log, '\n')) {
    if (const Strings quoted = split(line, '\''); quoted.size() > 1 && quoted[0].ends_with("Compiling entry function "))
      functions.push_back({.symbol = quoted[1]});
    if (functions.empty()) continue;
    // The functions that an entry calls follow it, and their spills are its own.
    Resources& resources = functions.back().resources;
    resources.spill_store_bytes += number_before(line, " bytes spill stores");
    resources.spill_load_bytes += number_before(line, " bytes spill loads");
    resources.local_bytes += number_before(line, " bytes stack frame");
    if (line.find(": Used ") == std::string::npos) continue;
    resources.registers = number_before(line, " registers");
    resources.shared_bytes = number_before(line, " bytes smem");
  }
  return functions;
}

std::optional<int> launch_bound(const std::string& ptx, const std::string& symbol) {
  const std::size_t entry = ptx.find(".entry " + symbol + "(");
  if (entry == std::string::npos) return std::nullopt;
  for (const std::string& line : split(std::string_view(ptx).substr(entry, ptx.find('{', entry) - entry), '\n')) {
    if (!line.starts_with(".maxntid ")) continue;
    int threads = 1;
    for (const std::string& extent : split(line.substr(line.find(' ')), ',')) threads *= std::atoi(extent.c_str());
    return threads;
  }
  return std::nullopt;
}

Instructions read_ptx(const std::string& ptx, const std::string& symbol) {
  std::map<std::string, Strings> bodies = function_bodies(ptx);
  Instructions found;
  Strings reached = {symbol};
  for (std::size_t next = 0; next < reached.size(); ++next) {
    const Strings& body = bodies[reached[next]];
    for (std::size_t i = 0; i < body.size(); ++i)
      bodies.contains(body[i]) ? add_once(reached, body[i]) : count_instruction(body, i, found);
  }
  return found;
}

}  // namespace hone
