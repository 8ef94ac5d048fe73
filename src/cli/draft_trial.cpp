#include "cli/draft_trial.hpp"

#include <algorithm>

#include "backend/profiler.hpp"
#include "evaluator/choices.hpp"
#include "init/task_text.hpp"
#include "judge/profile.hpp"
#include "report/out_folder.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

std::string note_of_failure(const std::string& reason) {
  const bool lacks_header =
      reason.find("cannot open source file") != std::string::npos || reason.find("No such file") != std::string::npos;
  return "it does not work yet: " + reason +
         (lacks_header ? "; make the task again with -I and the header's folder" : "");
}

std::string note_of_build(const Request& request, const EvaluatorSettings& settings, const DeviceInfo& device) {
  Builders builders(settings.cache, settings.access);
  const std::variant<Profile, Rejection> built = profile_build(request, device, builders);
  const auto* rejection = std::get_if<Rejection>(&built);
  return rejection != nullptr ? note_of_failure(rejection->reason) : "it builds, but there is no GPU here to run it";
}

/// Screens a draft's kernel. Many are written for whole tiles or vectors, so one that fails gets steps on its axes.
class DraftScreen {
 public:
  DraftScreen(const Request& request, const EvaluatorSettings& settings, const DeviceInfo& device)
      : request_(request),
        store_(scratch_.path() / "store.sqlite"),
        evaluator_(device, store_, store_.begin_run("init", *request.task, device, request.seed), settings) {}

  std::string note() {
    const Result first = screen({}, 1);
    // The other notes are about its time, which does not matter yet.
    const auto width = std::ranges::find(first.notes, Note::Kind::width, &Note::kind);
    if (first.passed() && width != first.notes.end()) return "it builds and passes, but " + width->text;
    if (first.passed()) return "it builds, and passes at a few sizes";
    for (const int step : {8, 32, 256}) {
      Strings axes = axes_with_multiples_of(step);
      if (first.verdict == Verdict::build_error || first.too_slow || axes.empty() || !screen(axes, step).passed())
        continue;
      for (const std::string& axis : Strings(axes)) {
        Strings fewer = axes;
        std::erase(fewer, axis);
        if (!fewer.empty() && screen(fewer, step).passed()) axes = fewer;
      }
      write_task(axes, step);
      return fmt::format(
          "it passes only with {} in steps of {}, so the task has those; if it should take any size, it has a bug: {}",
          join(axes), step, first.reason);
    }
    write_task({}, 1);
    return note_of_failure(first.reason);
  }

 private:
  Strings axes_with_multiples_of(int step) const {
    Strings axes;
    for (const Axis& axis : request_.task->axes) {
      const auto fits = [&](const Target& target) { return find_named(target.shape, axis.name)->value % step == 0; };
      if (axis.is_range() && std::ranges::all_of(request_.targets, fits)) axes.push_back(axis.name);
    }
    return axes;
  }

  void write_task(const Strings& axes, int step) const {
    const std::string text = with_steps(text_, axes, step);
    if (text != read_text(file_)) write_file(file_, text);
  }

  Result screen(const Strings& axes, int step) try {
    write_task(axes, step);
    Request request = request_;
    request.task = load_task(file_);
    return evaluator_.submit(request).get().results.front();
  } catch (const BadInput& error) {
    // Where the kernel is its own reference, its failure is the task's.
    return {.verdict = Verdict::crash, .reason = error.what()};
  }

  const Request& request_;
  const fs::path file_ = request_.task->folder / "task.toml";
  const std::string text_ = read_text(file_);
  TempFolder scratch_;
  Store store_;
  Evaluator evaluator_;
};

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
  return device ? DraftScreen(request, settings, *device).note()
                : note_of_build(request, settings, find_typical_device("sm_90"));
} catch (const BadInput& error) {
  return note_of_failure(error.what());
} catch (const MachineFault& fault) {
  return fmt::format("it could not be tried: {}", fault.what());
}

}  // namespace

InitSummary write_and_try(Session& session, Draft draft, const std::string& out) {
  const OutFolder folder(out.empty() ? draft.name : out);
  const Strings files = write_draft(draft, folder.path());
  if (!draft.kernel.empty() && draft.unknowns.empty())
    draft.notes.push_back(try_draft(session, folder.path(), draft.kernel));
  return {folder.path(), files, draft.notes, draft.unknowns};
}

}  // namespace hone
