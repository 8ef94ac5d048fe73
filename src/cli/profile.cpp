#include "judge/profile.hpp"

#include <memory>

#include "cli/commands.hpp"
#include "cli/selection.hpp"
#include "report/profile_summary.hpp"

namespace hone {
namespace {

void build_and_profile(const Request& request, const DeviceInfo& device, const EvaluatorSettings& settings,
                       ProfileSummary& summary) {
  Builders builders(settings.cache, settings.access);
  const Candidate& candidate = request.candidates.front();
  Result& result = summary.result = {.kernel = candidate.kernel->name, .device = device.id};
  const std::variant<Profile, Rejection> built = profile_build(request, device, builders);
  if (const auto* rejection = std::get_if<Rejection>(&built)) {
    result.verdict = rejection->verdict;
    result.reason = rejection->reason;
    result.log = rejection->log;
    return;
  }
  result.params = std::get<Program>(admit(request, candidate, device, builders)).params();
  summary.profile = std::get<Profile>(built);
  summary.profile->notes.push_back(fmt::format("waves and SM_COUNT assume {} multiprocessors", device.processors));
}

void bench_and_profile(const Request& request, Evaluator& evaluator, ProfileSummary& summary) {
  const Evaluation evaluation = evaluator.submit(request).get();
  summary.heading.warnings = evaluation.warnings;
  summary.result = evaluation.results.front();
  if (!summary.result.passed()) return;
  summary.profile = evaluator.profile(request).get();
  if (!summary.result.timings.empty()) summary.profile->timing = summary.result.timings.front();
}

int run_profile(Session& session, bool shows_machine_code) {
  const Options& options = session.options;
  if (options.kernels.size() > 1) throw BadInput({}, "profile takes one kernel; `hone bench` compares several");
  if (options.shapes.size() > 1) throw BadInput({"--shape"}, "profile takes one shape; run it once for each");
  const Selection selection(session);
  const KernelRef& kernel = selection.kernels.front();
  const DeviceInfo& device = selection.device_for(*kernel);
  if (!options.architecture.empty() && device.architecture != options.architecture)
    throw BadInput({"--arch"}, "{} is not a kernel for {}; leave the flag out", printable(kernel->name),
                   options.architecture);
  Request request = selection.request_on(device);
  request.candidates = {{kernel}};
  request.targets.resize(1);

  ProfileSummary summary{.heading = {.task = selection.task->name, .devices = {device}, .seed = selection.seed},
                         .only_built = !options.architecture.empty(),
                         .shows_machine_code = shows_machine_code};
  const EvaluatorSettings settings = session.evaluator_settings(selection.task->folder);
  if (summary.only_built) {
    build_and_profile(request, device, settings, summary);
  } else {
    const RunId run = session.store.begin_run(options.command, *selection.task, device, selection.seed);
    Evaluator evaluator(device, session.store, run, settings);
    bench_and_profile(request, evaluator, summary);
    selection.annotate(summary.result);
    session.store.end_run(run, as_json(summary));
  }
  session.print(summary, summary.heading.warnings);
  return exit_status_for({summary.result});
}

}  // namespace

Subcommand profile_command(Options& options) {
  const auto sass = std::make_shared<bool>();
  return {.name = "profile",
          .help = "Say why a kernel is slow",
          .examples = {"hone profile softmax mine.cu --arch sm_90"},
          .flags = joined(
              {reworded("KERNEL", "A source file (default: the task's first)", judging_flags(options)),
               timing_flags(options),
               {text_flag("--arch", "sm_NN", "Only build for this architecture; needs no GPU", options.architecture),
                switch_flag("--sass", "Also print the machine code of each hot loop", *sass)}}),
          .run = [sass](Session& session) { return run_profile(session, *sass); },
          .vet =
              [](const FlagList& given) {
                if (find_named(given, "--arch") != nullptr && find_named(given, "--device") != nullptr)
                  throw BadInput({}, "--arch excludes --device; see `hone profile --help`");
              }};
}

}  // namespace hone
