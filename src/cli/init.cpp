#include <memory>

#include "base/host.hpp"
#include "cli/commands.hpp"
#include "cli/draft_trial.hpp"
#include "cli/source_options.hpp"
#include "init/problems.hpp"
#include "report/init_summary.hpp"
#include "report/out_folder.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

struct InitOptions : SourceOptions {
  std::string file;
  std::string workloads;
  bool fixed_shapes = false;
};

Draft draft_from(const InitOptions& options, Session& session) {
  std::error_code ignored;
  fs::path file = options.file;
  if (fs::exists(file / "definition.json", ignored)) file /= "definition.json";
  if (!fs::exists(file, ignored)) throw BadInput({options.file}, "no such file; check the path");
  const std::optional<Language> language = language_of(file);
  const bool is_definition = ending_of(file) == ".json";
  if (!language && !is_definition) {
    throw BadInput({options.file},
                   "hone init reads a kernel (.cu, .cl, .cpp, .c), a KernelBench problem (.py) or a "
                   "FlashInfer or SOL-ExecBench definition (.json); name one of those");
  }
  const bool is_source = language && language != Language::python;
  if (!options.workloads.empty() && !is_definition) throw BadInput({"--workloads"}, "it goes with a .json definition");
  if (!options.first_flag().empty() && !is_source)
    throw BadInput({options.first_flag()}, "it goes with a kernel's file");
  if (options.fixed_shapes && is_source) throw BadInput({"--fixed-shapes"}, "a kernel's file has no shapes to keep");
  if (is_source) return draft_from_source(options.kernel_in(options.file));
  session.check_confinement();
  for (const std::string& protection : missing_protections()) warn("this system lacks " + protection);
  session.progress.show(fmt::format("reading {}", printable(file.string())));
  return draft_from_benchmark({file, options.workloads, options.fixed_shapes}, session.evaluator_settings({}).access);
}

/// Each problem becomes a task below `--out`, where it lay below the folder.
int import_folder(const InitOptions& options, const std::vector<fs::path>& files, Session& session) {
  if (!options.workloads.empty() || !options.first_flag().empty())
    throw BadInput({options.file}, "a folder of problems takes no {}",
                   options.workloads.empty() ? options.first_flag() : "--workloads");
  session.check_confinement();
  for (const std::string& protection : missing_protections()) warn("this system lacks " + protection);
  const fs::path out = options.out.empty() ? fs::path("hone-tasks") : fs::path(options.out);
  const OutFolder writable(out);
  std::vector<std::function<InitSummary()>> imports;
  for (const fs::path& file : files) {
    imports.emplace_back([&, access = session.evaluator_settings({}).access] {
      const Draft draft = draft_from_benchmark({file, "", options.fixed_shapes}, access);
      const fs::path folder =
          (out / file.parent_path().lexically_relative(options.file) / draft.name).lexically_normal();
      return InitSummary{folder, write_draft(draft, folder), draft.notes};
    });
  }
  const JobQueue queue(imports, usable_cores());
  FolderSummary summary{out};
  for (std::size_t i = 0; i < files.size(); ++i) {
    session.progress.show(fmt::format("reading {} ({} of {})", printable(files[i].string()), i + 1, files.size()));
    try {
      summary.tasks.push_back(queue.outcomes[i].get());
    } catch (const BadInput& error) {
      summary.failures.emplace_back(error.what());
    }
  }
  session.print(summary);
  return summary.failures.empty() ? 0 : 2;
}

int run_init(const InitOptions& options, Session& session) {
  if (const std::vector<fs::path> files = problem_files_in(options.file); !files.empty())
    return import_folder(options, files, session);
  session.print(write_and_try(session, draft_from(options, session), options.out));
  return 0;
}

}  // namespace

Subcommand init_command(Options& options) {
  const auto own = std::make_shared<InitOptions>();
  const FlagList flags = {
      required(
          text_flag("FILE", "",
                    "A kernel, a KernelBench problem or a folder of them, or a FlashInfer or SOL-ExecBench definition",
                    own->file)),
      text_flag("--out", "DIR", "The task's folder (default: named after the file)", own->out),
      text_flag("--function", "NAME", "Which of a kernel's functions to run", own->function),
      text_flag("--workloads", "FILE", "A definition's workloads (default: looked for near it)", own->workloads),
      switch_flag("--fixed-shapes", "Check only the benchmark's own sizes", own->fixed_shapes),
      list_flag("--allow-read", "PATH", "Lets a problem's code read it; repeatable", options.allow_read),
      switch_flag("--untrusted", "Refuse to run a problem's code without full confinement", options.untrusted)};
  return {.name = "init",
          .help = "Start a task from an existing kernel or a benchmark's problem",
          .examples = {"hone init saxpy.cu", "hone init 19_ReLU.py --out relu", "hone init definition.json"},
          .flags = joined({flags, source_flags(*own), store_flags(options)}),
          .run = [own](Session& session) { return run_init(*own, session); }};
}

}  // namespace hone
