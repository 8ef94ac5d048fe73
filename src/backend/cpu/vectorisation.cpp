#include "backend/cpu/vectorisation.hpp"

#include <algorithm>
#include <tuple>

#include "base/process.hpp"

namespace hone {
namespace {

/// Splits `file:3:21: missed: text`, and leaves `vectorised` unset.
std::optional<Loop> parse_remark(const std::string& line) {
  for (const std::string_view kind : {": optimized: ", ": missed: ", ": remark: "}) {
    const std::size_t at = line.find(kind);
    if (at == std::string::npos) continue;
    const Strings place = split(line.substr(0, at), ':');
    if (place.size() < 3) break;
    const std::string text = line.substr(at + kind.size());
    return Loop{.file = join({place.begin(), place.end() - 2}, ":"),
                .line = std::atoi(place[place.size() - 2].c_str()),
                .column = std::atoi(place.back().c_str()),
                .remark = std::string(trim(text.substr(0, text.find(" [-R"))))};
  }
  return std::nullopt;
}

/// Without the compiler's own form of the statement, which means nothing to the author.
std::string obstacle_in(const std::string& remark) {
  constexpr std::string_view kOpening = "not vectorized: ";
  const std::size_t at = remark.find(kOpening);
  std::string text = at == std::string::npos ? remark : remark.substr(at + kOpening.size());
  for (const char* end : {": ", "; ", " _", ". "}) text = text.substr(0, text.find(end));
  return text.ends_with('.') ? text.substr(0, text.size() - 1) : text;
}

std::vector<Loop> loops_as_reported(const std::string& report) {
  std::vector<Loop> loops;
  // GCC gives an obstacle after its verdict on a loop, and Clang before.
  bool awaits_obstacle = false;
  std::string early_obstacle;
  for (const std::string& line : split(report, '\n')) {
    std::optional<Loop> loop = parse_remark(line);
    if (!loop) continue;
    const std::string text = std::exchange(loop->remark, "");
    if (std::exchange(awaits_obstacle, text == "couldn't vectorize loop") && !awaits_obstacle &&
        line.find(": missed: ") != std::string::npos) {
      loops.back().remark = obstacle_in(text);
    } else if (awaits_obstacle || text == "loop not vectorized" || text.starts_with("loop not vectorized (")) {
      loop->remark = std::exchange(early_obstacle, "");
      loops.push_back(*loop);
    } else if (text.starts_with("loop vectorized ") || text.starts_with("vectorized loop ")) {
      loops.push_back(
          {loop->file, loop->line, loop->column, true, text.substr(std::string_view("loop vectorized ").size())});
      early_obstacle.clear();
    } else if (text.starts_with("loop not vectorized: ") && early_obstacle.empty()) {
      early_obstacle = obstacle_in(text);
    }
  }
  return loops;
}

class CpuProfiler : public Profiler {
 public:
  void read_build(const Binary& binary, const std::vector<Action>& /*actions*/, const DeviceInfo& /*device*/,
                  Profile& profile) const override {
    profile.loops = read_vectorisation(binary.log + '\n' + binary.listing);
    if (profile.loops.empty()) profile.notes.emplace_back("the compiler reports on no loop of this kernel");
  }
};

}  // namespace

Strings vectorisation_flags(const fs::path& compiler) {
  // Either may be installed as `c++`.
  const Finished version = run_to_end({.arguments = {compiler, "--version"}, .environment = current_environment()});
  if (version.output.find("clang") == std::string::npos)
    return {fmt::format("-fopt-info-vec-optimized-missed={}", kVectorisationFile)};
  return {"-Rpass=loop-vectorize", "-Rpass-missed=loop-vectorize", "-Rpass-analysis=loop-vectorize",
          "-fno-caret-diagnostics"};
}

std::vector<Loop> read_vectorisation(const std::string& report) {
  std::vector<Loop> loops = loops_as_reported(report);
  std::erase_if(loops, [](const Loop& loop) {
    return loop.file.starts_with('/') && loop.file.find("/include/") != std::string::npos;
  });
  // A loop comes up again for its remainder and wherever it is inlined. Its first success speaks for it.
  std::ranges::stable_sort(loops, {},
                           [](const Loop& loop) { return std::tuple(loop.file, loop.line, !loop.vectorised); });
  const auto same_line = [](const Loop& one, const Loop& other) {
    return one.file == other.file && one.line == other.line;
  };
  loops.erase(std::unique(loops.begin(), loops.end(), same_line), loops.end());
  return loops;
}

const Profiler& cpu_profiler() {
  static const CpuProfiler profiler;
  return profiler;
}

}  // namespace hone
