#include "judge/profile.hpp"

#include <algorithm>

#include "backend/profiler.hpp"
#include "judge/run_under_tool.hpp"
#include "source/vector_code.hpp"

namespace hone {
namespace {

/// Counting repeats each launch several times, and saves and restores the device's memory in between.
constexpr double kCountingSlowdown = 4;

void credit_vector_code(std::vector<Loop>& loops, const VectorCode& code) {
  for (Loop& loop : loops) {
    if (!loop.vectorised && code.has_loop_at({loop.file, loop.line}))
      loop = {loop.file, loop.line, loop.column, true, "in the source, with intrinsics or vector types"};
  }
}

struct ToolRun {
  /// Why the kernel did not run, or "".
  std::string obstacle;
  std::string output;
  std::string report;
};

constexpr const char* kReportFile = "report.csv";

ToolRun run_under(const Strings& command, DeviceSession& session, Oracle& oracle, const Request& request) {
  auto program = std::get<Program>(admit(request, request.candidates.front(), session.info(), session.builders()));
  // Counters see the whole device, and their passes would disturb the times of another hone.
  const std::shared_ptr<DeviceLock> lock = session.lock();
  const std::shared_ptr<Worker> worker = session.worker_under_tool(command, program.runtime());
  return {run_under_tool(*worker, program, {request.targets.front().shape}, session, oracle,
                         kCountingSlowdown * request.timeout_s),
          printable(worker->dismiss()), printable(worker->file_left(kReportFile))};
}

/// Takes a further run, since the tool prints either its counters or its samples.
void sample(const Profiler& profiler, DeviceSession& session, Oracle& oracle, const Request& request,
            Profile& profile) {
  const auto has_code = [](const Launch& launch) { return launch.counters && !launch.machine_code.empty(); };
  if (std::ranges::none_of(profile.launches, has_code)) return;
  const ToolRun run = run_under(profiler.sampling_command(kReportFile), session, oracle, request);
  profiler.read_samples(run.report, profile);
  if (std::ranges::all_of(profile.launches, [](const Launch& launch) { return launch.stalls.empty(); }))
    profile.notes.push_back("no stalls: " + (run.obstacle.empty() ? "no sample fits the machine code" : run.obstacle));
}

/// Throws `MachineFault` with the reason if the back end has counters, and they cannot be had.
void count(const Profiler& profiler, DeviceSession& session, Oracle& oracle, const Request& request, Profile& profile) {
  const Strings command = profiler.counting_command();
  if (command.empty()) return;
  const auto [obstacle, output, report] = run_under(command, session, oracle, request);
  Strings reasons;
  try {
    profiler.read_counters(output, session.info(), profile);
    if (!profile.launches.empty() && profile.launches.front().counters) return;
    if (!output.empty())
      reasons.push_back(fmt::format("{} printed '{}'", command.front(), join(words(output.substr(0, 600)), " ")));
  } catch (const MachineFault& refusal) {
    reasons.emplace_back(refusal.what());
  }
  if (!obstacle.empty()) reasons.push_back(fmt::format("the run under {} failed: {}", command.front(), obstacle));
  throw MachineFault(reasons.empty() ? command.front() + " printed nothing" : join(reasons, "; "));
}

}  // namespace

std::variant<Profile, Rejection> profile_build(const Request& request, const DeviceInfo& device, Builders& builders) {
  const std::variant<Program, Rejection> admitted = admit(request, request.candidates.front(), device, builders);
  if (const auto* rejection = std::get_if<Rejection>(&admitted)) return *rejection;
  const auto& program = std::get<Program>(admitted);
  Profile profile{.axes = request.targets.front().shape, .processors = device.processors};
  const Profiler* profiler = backend_named(device.backend).profiler();
  if (program.runtime() != Runtime::native) {
    profile.notes.emplace_back("a Python kernel is built as it runs, so no compiler reports on it");
    return profile;
  }
  if (profiler == nullptr) {
    profile.notes.push_back(fmt::format("the {} back end tells nothing about a kernel but its time", device.backend));
    return profile;
  }
  try {
    const Binding binding(*request.task, program.kernel(), program.plan(), profile.axes, device);
    BuildJob job = binding.build_job();
    job.explain = true;
    const Binary binary = builders.build(job, device).get();
    if (binary.image.empty()) return Rejection{Verdict::build_error, binary.error, binary.log};
    Strings buffers = names_of(request.task->tensors());
    append(buffers, names_of(program.kernel().scratch));
    profiler->read_build(binary, binding.actions(binary, buffers, std::vector<std::size_t>(buffers.size())), device,
                         profile);
    if (!profile.loops.empty()) credit_vector_code(profile.loops, VectorCode(job.source));
    return profile;
  } catch (const BadInput& error) {
    return Rejection{Verdict::build_error, error.what()};
  }
}

Profile profile_on(DeviceSession& session, Oracle& oracle, const Request& request) {
  std::variant<Profile, Rejection> built = profile_build(request, session.info(), session.builders());
  if (const auto* rejection = std::get_if<Rejection>(&built))
    throw MachineFault("the compiler cannot report on the kernel: " + rejection->reason);
  auto profile = std::get<Profile>(std::move(built));
  try {
    const bool was_built = request.candidates.front().kernel->language != Language::python;
    if (const Profiler* profiler = session.backend().profiler(); profiler != nullptr && was_built) {
      count(*profiler, session, oracle, request, profile);
      sample(*profiler, session, oracle, request, profile);
    }
  } catch (const MachineFault& fault) {
    profile.notes.push_back(fmt::format("no counters: {}", fault.what()));
  }
  return profile;
}

}  // namespace hone
