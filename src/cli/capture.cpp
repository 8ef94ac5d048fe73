#include <memory>

#include "backend/backend.hpp"
#include "backend/profiler.hpp"
#include "cli/commands.hpp"
#include "cli/draft_trial.hpp"
#include "cli/source_options.hpp"
#include "report/capture_summary.hpp"

namespace hone {
namespace {

struct CaptureOptions : SourceOptions {
  Strings program;
  std::string file;
};

void vet_capture(const CaptureOptions& options) {
  if (options.function.empty() != options.file.empty())
    throw BadInput({options.file.empty() ? "--kernel" : "--file"},
                   "a task needs both --kernel NAME and --file FILE, its source");
  if (options.file.empty() && !(options.first_flag() + options.out).empty())
    throw BadInput({options.out.empty() ? options.first_flag() : "--out"}, "it goes with --kernel and --file");
  if (!options.file.empty() && language_of(options.file) != Language::cuda)
    throw BadInput({options.file}, "name the .cu or .cuh file that defines the kernel");
}

int run_capture(const CaptureOptions& options, Session& session) {
  // A mistake in the file's name should not cost a run.
  if (!options.file.empty()) read_text(options.file);
  const Profiler* profiler = backend_named(session.find_device("cuda").backend).profiler();
  const TempFolder folder;
  session.progress.show("running " + printable(options.program.front()));
  const RecordedRun recording =
      record(options.program, profiler->recording_environment(folder.path(), options.function), folder.path());
  CaptureSummary summary{recording.kernels};
  if (!options.file.empty()) {
    if (recording.launches.empty()) {
      throw BadInput({"--kernel"}, "the program launched no '{}' outside a CUDA graph{}", printable(options.function),
                     suggestion(options.function, names_of(recording.kernels)));
    }
    ExistingKernel kernel = options.kernel_in(options.file);
    kernel.launches = recording.launches;
    summary.task = write_and_try(session, draft_from_source(kernel), options.out);
  }
  session.print(summary);
  return 0;
}

}  // namespace

Subcommand capture_command(Options& options) {
  const auto own = std::make_shared<CaptureOptions>();
  const FlagList flags = {
      required(list_flag("PROGRAM", "", "A CUDA program and its arguments, after --", own->program)),
      text_flag("--kernel", "NAME", "Writes a task from this kernel's launches", own->function),
      text_flag("--file", "FILE", "The source that defines it", own->file),
      text_flag("--out", "DIR", "The task's folder (default: named after the kernel)", own->out)};
  return {.name = "capture",
          .help = "List a program's kernels by time, or make a task of one",
          .examples = {"hone capture -- ./train --steps 5",
                       "hone capture --kernel blur --file src/blur.cu -- ./train --steps 5"},
          .flags = joined({flags, source_flags(*own), store_flags(options)}),
          .run = [own](Session& session) { return run_capture(*own, session); },
          .vet = [own](const FlagList& /*given*/) { vet_capture(*own); }};
}

}  // namespace hone
