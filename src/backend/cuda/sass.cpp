// Reads the machine code that nvdisasm prints.
#include <algorithm>

#include "backend/cuda/profiling.hpp"
#include "backend/cuda/toolkit.hpp"
#include "backend/shim.hpp"
#include "base/process.hpp"

namespace hone {
namespace {

/// A function's instructions, and its loops as the places of their first and last.
struct MachineCode {
  std::vector<MachineInstruction> instructions;
  std::vector<std::pair<std::size_t, std::size_t>> loops;
};

MachineCode read_function(const std::string& listing, const std::string& symbol) {
  MachineCode code;
  const std::size_t start = listing.find("\n.text." + symbol + ":\n");
  if (start == std::string::npos) return code;
  std::map<std::string, std::size_t> labels;
  MachineInstruction next;
  for (const std::string& line :
       split(std::string_view(listing).substr(start, listing.find("\n//---", start) - start), '\n')) {
    if (line.starts_with(".L_") && line.ends_with(':'))
      labels[line.substr(0, line.size() - 1)] = code.instructions.size();
    // As in `//## File "k.cu", line 12`.
    if (const Strings quoted = split(line, '"'); quoted.size() > 2 && quoted[0].ends_with("//## File "))
      next = {"", fs::path(quoted[1]).filename(),
              std::atoi(quoted[2].c_str() + std::min(quoted[2].size(), sizeof ", line"))};
    if (!trim(line).starts_with("/*") || !contains(line, ';')) continue;
    const std::size_t begin = line.find("*/") + 2;
    next.text = join(words(line.substr(begin, line.find(';') - begin)), " ");
    const std::size_t target = next.text.find(".L_");
    const auto label =
        labels.find(target != std::string::npos ? next.text.substr(target, next.text.find(')', target) - target) : "");
    if (label != labels.end() && next.text.find("BRA") != std::string::npos && label->second < code.instructions.size())
      code.loops.emplace_back(label->second, code.instructions.size());
    code.instructions.push_back(next);
  }
  return code;
}

}  // namespace

std::vector<MachineInstruction> read_machine_code(const std::string& listing, const std::string& symbol) {
  return read_function(listing, symbol).instructions;
}

std::vector<MachineInstruction> read_hot_loop(const std::string& listing, const std::string& symbol) {
  const MachineCode code = read_function(listing, symbol);
  // Loops that only wait for a barrier are short, and may lie in the one that does the work.
  constexpr std::size_t kLongestWait = 8;
  const auto length = [](const auto& loop) { return loop.second - loop.first + 1; };
  const auto weight = [&](const auto& loop) {
    const auto lies_within = [&](const auto& other) {
      return other.first > loop.first && other.second <= loop.second && length(other) > kLongestWait &&
             4 * length(other) > length(loop);
    };
    return std::ranges::any_of(code.loops, lies_within) ? 0 : length(loop);
  };
  if (code.loops.empty()) return {};
  const auto [first, last] = *std::ranges::max_element(code.loops, {}, weight);
  return {&code.instructions[first], &code.instructions[last] + 1};
}

std::string disassemble(const fs::path& cubin) {
  const std::optional<fs::path> program = toolkit_program("nvdisasm");
  if (!program) return "";
  const Command command{{"/bin/sh", "-c", R"("$0" --print-code --print-line-info "$1" > kernel.sass)", *program, cubin},
                        current_environment()};
  return run_to_end(command).exit.succeeded() ? listing_from(try_read("kernel.sass").value_or("")) : "";
}

}  // namespace hone
