#include "cli/draft_trial.hpp"

#include "backend/profiler.hpp"
#include "evaluator/choices.hpp"
#include "judge/profile.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

std::string note_of_failure(const std::string& reason) { return "it does not work yet: " + reason; }

std::string note_of_build(const Request& request, const EvaluatorSettings& settings, const DeviceInfo& device) {
  Builders builders(settings.cache, settings.access);
  const std::variant<Profile, Rejection> built = profile_build(request, device, builders);
  const auto* rejection = std::get_if<Rejection>(&built);
  return rejection != nullptr ? note_of_failure(rejection->reason) : "it builds, but there is no GPU here to run it";
}

std::string note_of_screen(const Request& request, const EvaluatorSettings& settings, const DeviceInfo& device) {
  const TempFolder folder;
  Store store(folder.path() / "store.sqlite");
  Evaluator evaluator(device, store, store.begin_run("init", *request.task, device, request.seed), settings);
  const Result result = evaluator.submit(request).get().results.front();
  return result.passed() ? "it builds, and passes at a few sizes" : note_of_failure(result.reason);
}

}  // namespace

std::string try_draft(Session& session, const fs::path& folder, const std::string& kernel_file) try {
  session.check_confinement();
  session.progress.show("trying the task");
  const TaskRef task = load_task(folder / "task.toml");
  const KernelRef kernel = find_kernel(*task, folder / kernel_file);
  const EvaluatorSettings settings = session.evaluator_settings(task->folder);
  const Request request{
      .task = task, .candidates = {{kernel}}, .targets = task->targets, .depth = Depth::screen, .seed = 1};
  std::optional<DeviceInfo> device;
  try {
    device = session.find_device(backend_for(kernel->language)->name());
  } catch (const MachineFault&) {
    if (kernel->language != Language::cuda) throw;
  }
  return device ? note_of_screen(request, settings, *device)
                : note_of_build(request, settings, find_typical_device("sm_90"));
} catch (const BadInput& error) {
  return note_of_failure(error.what());
} catch (const MachineFault& fault) {
  return fmt::format("it could not be tried: {}", fault.what());
}

}  // namespace hone
