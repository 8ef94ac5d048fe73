#include "capture/recorded_run.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "source/symbols.hpp"

namespace hone {
namespace {

void add_time(RecordedRun& recording, const nlohmann::json& line) {
  const std::string name = function_name(line.at("symbol"));
  auto kernel = std::ranges::find(recording.kernels, name, &KernelTime::name);
  if (kernel == recording.kernels.end()) kernel = recording.kernels.insert(kernel, {name});
  kernel->launches += line.at("launches").get<std::uint64_t>();
  kernel->time_us += 1e-3 * line.at("time_ns").get<double>();
}

RecordedLaunch read_launch(const nlohmann::json& line, const fs::path& folder) {
  RecordedLaunch launch{demangled(line.at("symbol")), line.at("sizes"), line.at("parameters")};
  for (const nlohmann::json& one : line.at("memory")) {
    launch.memory.push_back({one.at("parameter"), one.at("place"), one.at("address"), one.at("size"),
                             one.at("unchanged"), folder / one.at("file").get<std::string>()});
  }
  return launch;
}

/// Each of the program's processes has a log of its own. A line that one did not finish is passed over.
RecordedRun read_logs(const fs::path& folder) {
  RecordedRun recording;
  for (const fs::path& file : fs::directory_iterator(folder)) {
    for (const std::string& text :
         file.extension() == ".jsonl" ? split(try_read(file).value_or(""), '\n') : Strings()) {
      const nlohmann::json line = nlohmann::json::parse(text, nullptr, false);
      if (line.contains("failure")) throw MachineFault(line["failure"].get<std::string>());
      if (line.contains("time_ns")) add_time(recording, line);
      if (line.contains("memory")) recording.launches.push_back(read_launch(line, folder));
    }
  }
  std::ranges::stable_sort(recording.kernels, std::greater(), &KernelTime::time_us);
  return recording;
}

fs::path program_named(const std::string& name) {
  const std::vector<fs::path> found = contains(name, '/') ? std::vector{fs::absolute(name)} : find_programs(name);
  if (std::error_code ignored; !found.empty() && fs::is_regular_file(found.front(), ignored)) return found.front();
  throw BadInput({name}, "no such program; one in this folder needs `./` before its name");
}

}  // namespace

RecordedRun record(const Strings& program, const Strings& variables, const fs::path& folder) {
  constexpr std::size_t kLongestQuote = 1000;
  Command command{.arguments = program, .environment = variables};
  command.arguments.front() = program_named(program.front());
  append(command.environment, current_environment());
  const auto [exit, output] = run_to_end(command);
  if (!exit.succeeded()) {
    throw BadInput({program.front()}, "it {}; its output ends with:\n{}", to_string(exit),
                   printable(output.substr(output.size() - std::min(output.size(), kLongestQuote))));
  }
  RecordedRun recording = read_logs(folder);
  if (recording.kernels.empty())
    throw BadInput({program.front()}, "it launched no CUDA kernel, or did not end through `exit`");
  return recording;
}

}  // namespace hone
