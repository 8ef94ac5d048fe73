#include <memory>

#include "base/host.hpp"
#include "cli/commands.hpp"
#include "cli/draft_trial.hpp"
#include "init/problems.hpp"
#include "report/init_summary.hpp"
#include "report/out_folder.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

struct InitOptions {
  std::string file;
  std::string out;
  std::string function;
  std::string reference;
  Strings include_folders;
  Strings macros;
  std::string compile_commands;
  std::string workloads;
  bool fixed_shapes = false;

  /// The first flag that goes only with a kernel's file, or "".
  std::string flag_for_source() const {
    return !function.empty()           ? "--function"
           : !reference.empty()        ? "--reference"
           : !include_folders.empty()  ? "-I"
           : !macros.empty()           ? "-D"
           : !compile_commands.empty() ? "--compile-commands"
                                       : "";
  }
};

ExistingKernel existing_kernel(const InitOptions& options) {
  PreprocessorFlags flags{{options.include_folders.begin(), options.include_folders.end()}};
  if (!options.compile_commands.empty()) add_compile_command(flags, options.compile_commands, options.file);
  append(flags.macros, options.macros);
  return {options.file, options.function, options.reference, flags};
}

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
  if (!options.flag_for_source().empty() && !is_source)
    throw BadInput({options.flag_for_source()}, "it goes with a kernel's file");
  if (options.fixed_shapes && is_source) throw BadInput({"--fixed-shapes"}, "a kernel's file has no shapes to keep");
  if (is_source) return draft_from_source(existing_kernel(options));
  session.check_confinement();
  for (const std::string& protection : missing_protections()) warn("this system lacks " + protection);
  session.progress.show(fmt::format("reading {}", printable(file.string())));
  return draft_from_benchmark({file, options.workloads, options.fixed_shapes}, session.evaluator_settings({}).access);
}

/// Each problem becomes a task below `--out`, where it lay below the folder.
int import_folder(const InitOptions& options, const std::vector<fs::path>& files, Session& session) {
  if (!options.workloads.empty() || !options.flag_for_source().empty())
    throw BadInput({options.file}, "a folder of problems takes no {}",
                   options.workloads.empty() ? options.flag_for_source() : "--workloads");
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
  Draft draft = draft_from(options, session);
  const fs::path folder = options.out.empty() ? draft.name : options.out;
  const OutFolder writable(folder);
  const Strings files = write_draft(draft, folder);
  if (!draft.kernel.empty() && draft.unknowns.empty()) draft.notes.push_back(try_draft(session, folder, draft.kernel));
  session.print(InitSummary{folder, files, draft.notes, draft.unknowns});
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
      text_flag("--reference", "NAME", "Its CPU function, as the reference (default: by its name)", own->reference),
      list_flag("-I", "DIR", "Where its headers are; repeatable", own->include_folders),
      list_flag("-D", "NAME[=VALUE]", "A macro of its build; repeatable", own->macros),
      text_flag("--compile-commands", "FILE", "Takes -I and -D from a compile_commands.json", own->compile_commands),
      text_flag("--workloads", "FILE", "A definition's workloads (default: looked for near it)", own->workloads),
      switch_flag("--fixed-shapes", "Check only the benchmark's own sizes", own->fixed_shapes),
      list_flag("--allow-read", "PATH", "Lets a problem's code read it; repeatable", options.allow_read),
      switch_flag("--untrusted", "Refuse to run a problem's code without full confinement", options.untrusted)};
  return {.name = "init",
          .help = "Start a task from an existing kernel or a benchmark's problem",
          .examples = {"hone init saxpy.cu", "hone init 19_ReLU.py --out relu", "hone init definition.json"},
          .flags = joined({flags, store_flags(options)}),
          .run = [own](Session& session) { return run_init(*own, session); }};
}

}  // namespace hone
