#include "measure/profile_text.hpp"

#include <algorithm>
#include <utility>

#include "measure/diagnosis.hpp"

namespace hone {
namespace {

std::string fact(std::string_view title, const std::string& text) { return fmt::format("    {:<15}{}\n", title, text); }

std::string extents_text(const std::array<unsigned, 3>& extents) {
  if (extents[2] > 1) return fmt::format("dim3({}, {}, {})", extents[0], extents[1], extents[2]);
  return extents[1] > 1 ? fmt::format("dim3({}, {})", extents[0], extents[1]) : std::to_string(extents[0]);
}

std::string widths_text(const std::map<int, int>& accesses) {
  Strings widths;
  for (const auto& [bytes, count] : accesses)
    widths.insert(widths.begin(), fmt::format("{} of {}", count, count_of(bytes, "byte")));
  return widths.empty() ? "none" : join(widths);
}

std::string instructions_text(const Instructions& code) {
  return fact("global loads", widths_text(code.loads)) + fact("global stores", widths_text(code.stores)) +
         (code.bulk_copies > 0 ? fact("bulk copies", std::to_string(code.bulk_copies)) : "") +
         fact("tensor cores", code.tensor_cores.empty() ? "not used" : join(code.tensor_cores));
}

/// How many there are of each operation, the commonest first.
std::string mix_text(const std::vector<MachineInstruction>& loop) {
  constexpr std::size_t kMostNamed = 8;
  const std::map<std::string, int> by_name = instruction_mix(loop);
  std::vector<std::pair<std::string, int>> mix(by_name.begin(), by_name.end());
  std::ranges::stable_sort(mix, std::greater(), &std::pair<std::string, int>::second);
  Strings parts;
  for (const auto& [operation, count] : mix) {
    if (parts.size() < kMostNamed) parts.push_back(fmt::format("{} {}", count, operation));
  }
  return fact("hot loop", fmt::format("{}: {}{}", count_of(loop.size(), "instruction"), join(parts),
                                      mix.size() > kMostNamed ? ", ..." : ""));
}

std::string counters_text(const Counters& counters) {
  return fact("counted run", fmt::format("{:.1f} us, with an occupancy of {:.0f}%", counters.time_us,
                                         100 * counters.achieved_occupancy)) +
         fact("throughput", fmt::format("DRAM {:.0f}% of its peak, compute {:.0f}%", 100 * counters.dram_throughput,
                                        100 * counters.compute_throughput)) +
         fact("sectors", fmt::format("{:.1f} for each load request, {:.1f} for each store",
                                     counters.loads.sectors_per_request(), counters.stores.sectors_per_request())) +
         fact("bank conflicts", fmt::format("{:.0f} in {:.0f} passes through shared memory", counters.bank_conflicts,
                                            counters.shared_passes)) +
         fact("local traffic", format_bytes(32 * counters.local_sectors));
}

std::string launch_text(const Launch& launch) {
  const Resources& resources = launch.resources;
  std::string text = launch.function;
  if (launch.geometry)
    text += fmt::format("<<<{}, {}>>>", extents_text(launch.geometry->grid), extents_text(launch.geometry->block));
  text += '\n' + fact("registers", fmt::format("{} for each thread", resources.registers));
  if (launch.instructions) {
    text +=
        fact("local memory", fmt::format("{} bytes for each thread; spills store {} and load {}", resources.local_bytes,
                                         resources.spill_store_bytes, resources.spill_load_bytes));
  }
  const std::uint64_t dynamic_bytes = launch.geometry ? launch.geometry->dynamic_shared_bytes : 0;
  text += fact("shared memory", fmt::format("{} bytes for each block", resources.shared_bytes + dynamic_bytes));
  if (!launch.geometry) text += fact("occupancy", "unknown, as host code chooses the launch");
  if (launch.occupancy) {
    const auto& [blocks, share, limiter, waves] = *launch.occupancy;
    text += fact("occupancy", fmt::format("{:.0f}%: {} on each multiprocessor, limited by {}", 100 * share,
                                          count_of(blocks, "block"), limiter)) +
            fact("waves", fmt::format("{:.{}f}", waves, waves < 0.1 ? 3 : 2));
  }
  if (launch.instructions) text += instructions_text(*launch.instructions);
  if (!launch.hot_loop.empty()) text += mix_text(launch.hot_loop);
  if (launch.counters) text += counters_text(*launch.counters);
  for (const Stall& stall : launch.stalls) {
    text += fact(&stall == &launch.stalls.front() ? "stalls" : "",
                 fmt::format("{:.0f}% at {}, mostly for {}", 100 * stall.share,
                             to_string(Location{stall.file, stall.line}), stall.reason));
  }
  return text;
}

std::string timeline_text(const Timeline& timeline) {
  if (timeline.launches() < 2) return "";
  std::string text = "One call\n";
  for (const auto& [name, launches, time_us] : timeline.parts)
    text += fact(fmt::format("{:.1f} us", time_us), launches > 1 ? fmt::format("{}, {} times", name, launches) : name);
  return text + fact(fmt::format("{:.1f} us", timeline.idle_us), "between them");
}

std::string loop_text(const Loop& loop) {
  const std::string place = to_string(Location{loop.file, loop.line});
  if (loop.vectorised) return fmt::format("{}: vectorised {}\n", place, loop.remark);
  return fmt::format("{}: not vectorised{}{}\n", place, loop.remark.empty() ? "" : ": ", loop.remark);
}

std::string diagnosis_text(const std::vector<Cause>& causes) {
  std::string text = fmt::format("Likely bottleneck: {}; {}.\nTry:\n", causes.front().name, causes.front().evidence);
  for (std::size_t i = 0; i < causes.size(); ++i) {
    text += fmt::format("  {}. {}\n", i + 1, causes[i].remedy);
    if (i > 0) text += fmt::format("     For {}: {}.\n", causes[i].name, causes[i].evidence);
  }
  return text;
}

}  // namespace

std::map<std::string, int> instruction_mix(const std::vector<MachineInstruction>& loop) {
  std::map<std::string, int> mix;
  for (const MachineInstruction& instruction : loop) ++mix[operation_of(instruction.text)];
  return mix;
}

std::string hot_loops_text(const Profile& profile) {
  std::string text;
  for (const Launch& launch : profile.launches) {
    if (!launch.hot_loop.empty()) text += fmt::format("\nThe hot loop of {}\n", launch.function);
    std::string last;
    for (const auto& [instruction, file, line] : launch.hot_loop) {
      const std::string place = to_string(Location{file, line});
      text += fmt::format("    {:<24}{}\n", std::exchange(last, place) != place ? place + ' ' : "", instruction);
    }
  }
  return printable(text);
}

std::string profile_text(const Profile& profile) {
  Strings paragraphs = {profile.timing ? timeline_text(profile.timing->timeline) : ""};
  for (const Launch& launch : profile.launches) paragraphs.push_back(launch_text(launch));
  std::string loops;
  for (const Loop& loop : profile.loops) loops += loop_text(loop);
  std::string notes;
  for (const std::string& note : profile.notes) notes += fmt::format("note: {}\n", note);
  append(paragraphs, {loops, notes, diagnosis_text(diagnose(profile))});
  std::erase(paragraphs, "");
  return printable(join(paragraphs, "\n"));
}

}  // namespace hone
