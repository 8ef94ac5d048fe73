#include "suite/suite_task.hpp"

#include <algorithm>

#include "backend/bind.hpp"
#include "base/host.hpp"
#include "evaluator/choices.hpp"
#include "suite/solutions.hpp"
#include "task/catalog.hpp"

namespace hone {
namespace {

bool is_task_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / "task.toml", ignored);
}

/// It looks neither inside a task nor in hidden folders, and follows links only to tasks.
Strings tasks_under(const fs::path& folder) {
  if (is_task_folder(folder)) return {folder};
  Strings found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const bool is_hidden = entry.path().filename().string().starts_with('.');
    if (!is_hidden && (!entry.is_symlink(ignored) || is_task_folder(entry))) append(found, tasks_under(entry));
  }
  std::ranges::sort(found);
  return found;
}

/// Names that `find_task_file` knows.
Strings tasks_at(const std::string& place) {
  std::error_code ignored;
  Strings found = tasks_under(place);
  for (const fs::path& problem : problem_files_in(place)) found.push_back(problem);
  if (!found.empty()) return found;
  if (fs::is_directory(place, ignored) && !contains(shipped_task_names(), place))
    throw BadInput({place}, "no folder in it has a task.toml or a KernelBench problem; name another");
  return {place};
}

bool offers(const Task& task, const std::string& choice) {
  const Strings sides = split(choice, '=');
  const auto alias = sides.size() == 2 ? task.offered_types.find(sides[0]) : task.offered_types.end();
  return alias != task.offered_types.end() && contains(alias->second, sides[1]);
}

void cast_kernels(SuiteTask& suite_task, const fs::path& solutions) {
  const Task& task = *suite_task.task;
  const std::vector<KernelRef> own = own_kernels(task);
  // A reference that is a kernel comes first, but is the plain one only for want of another.
  const KernelRef reference = task.kernel_reference ? own.front() : nullptr;
  for (const KernelRef& kernel : own) {
    if (kernel != reference)
      (kernel->name.starts_with("plain") ? suite_task.plain : suite_task.candidates).push_back(kernel);
  }
  if (reference) suite_task.plain.push_back(reference);
  suite_task.baselines = baseline_kernels(task);
  if (solutions.empty()) return;
  suite_task.has_solutions = true;
  suite_task.hidden = withheld_files(task, true);
  suite_task.candidates = solutions_for(task, solutions, suite_task.hidden);
}

SuiteTask suite_task_of(const std::string& path, const fs::path& file, const SuiteChoices& choices) {
  SuiteTask suite_task{.name = fs::weakly_canonical(fs::absolute(file)).parent_path().filename(), .path = path};
  try {
    suite_task.task = load_task(file);
    std::ranges::copy_if(choices.types, std::back_inserter(suite_task.types),
                         [&](const std::string& choice) { return offers(*suite_task.task, choice); });
    if (!suite_task.types.empty()) suite_task.task = load_task(file, suite_task.types);
    cast_kernels(suite_task, choices.solutions);
    if (const fs::path folder = suite_task.task->folder / "allclose"; is_task_folder(folder))
      suite_task.allclose = load_task(folder / "task.toml");
  } catch (const std::runtime_error& error) {
    suite_task.problem = printable(error.what());
  }
  return suite_task;
}

SuiteTask suite_task_of_problem(const fs::path& file, const SuiteChoices& choices) try {
  return suite_task_of(
      file, imported_task({.file = file, .fixed_shapes = choices.fixed_shapes}, choices.access, choices.cache),
      choices);
} catch (const BadInput& error) {
  return {file.stem(), file, printable(error.what())};
}

}  // namespace

SuiteTasks find_suite_tasks(const SuiteChoices& choices) {
  if (std::error_code ignored; !choices.solutions.empty() && !fs::is_directory(choices.solutions, ignored))
    throw BadInput({"--kernels"}, "no such folder '{}'; check the path", printable(choices.solutions.string()));
  Strings paths = choices.places.empty() ? shipped_task_names() : Strings();
  for (const std::string& place : choices.places) append(paths, tasks_at(place));

  std::vector<SuiteTask> suite_tasks;
  Strings files;
  std::vector<std::function<SuiteTaskRef()>> imports;
  for (const std::string& path : paths) {
    const fs::path file = is_problem_file(path) ? fs::path(path) : find_task_file(path, choices.cache);
    if (contains(files, fs::weakly_canonical(file))) continue;
    files.push_back(fs::weakly_canonical(file));
    if (is_problem_file(file))
      imports.emplace_back([=] { return std::make_shared<SuiteTask>(suite_task_of_problem(path, choices)); });
    suite_tasks.push_back(is_problem_file(file) ? SuiteTask{file.stem(), path} : suite_task_of(path, file, choices));
  }
  for (const std::string& choice : choices.types) {
    if (std::ranges::none_of(suite_tasks,
                             [&](const SuiteTask& one) { return !one.task || contains(one.types, choice); }))
      throw BadInput({"--type " + printable(choice)}, "no task offers it; write NAME=TYPE, from a task's [types]");
  }
  // Half the cores are left to the builders.
  auto queue = std::make_unique<JobQueue<SuiteTaskRef>>(imports, std::max(1, usable_cores() / 2));
  auto outcome = queue->outcomes.begin();
  for (SuiteTask& suite_task : suite_tasks) {
    if (!suite_task.task && suite_task.problem.empty()) suite_task.imported = *outcome++;
  }
  return {std::move(suite_tasks), std::move(queue)};
}

DeviceInfo best_device_for(const std::vector<SuiteTask>& suite_tasks,
                           const std::function<DeviceInfo(const std::string& id)>& find_device) {
  for (const Backend* backend : backends()) {
    const auto runs = [&](const KernelRef& kernel) { return runs_on(*kernel, backend->name()); };
    const auto has_any = [&](const SuiteTask& suite_task) {
      const bool has_formula =
          suite_task.imported.valid() || (suite_task.task && !suite_task.task->formula_file.empty());
      return std::ranges::any_of(suite_task.candidates, runs) ||
             (has_formula && !suite_task.has_solutions && suite_task.candidates.empty() &&
              can_generate_for(*backend)) ||
             (!suite_task.has_solutions && std::ranges::any_of(suite_task.plain, runs));
    };
    try {
      if (std::ranges::any_of(suite_tasks, has_any)) return find_device(backend->name());
    } catch (const MachineFault&) {
      // The next back end may have a device.
    }
  }
  return find_device("cpu");
}

void narrow_to(const DeviceInfo& device, SuiteTask& suite_task) {
  const auto is_foreign = [&](const KernelRef& kernel) { return !runs_on(*kernel, device.backend); };
  const auto is_unfit = [&](const KernelRef& kernel) { return !incompatibility(*kernel, device).empty(); };
  // A guest that needs another architecture is told so.
  suite_task.has_solutions ? std::erase_if(suite_task.candidates, is_foreign)
                           : std::erase_if(suite_task.candidates, is_unfit);
  std::erase_if(suite_task.plain, is_unfit);
  std::erase_if(suite_task.baselines, is_unfit);
  if (suite_task.plain.size() > 1) suite_task.plain.resize(1);
}

void fall_back_to_plain(SuiteTask& suite_task) {
  const KernelRef reference = suite_task.task->kernel_reference;
  const bool is_problem = reference && reference->text.find("hone_binding") != std::string::npos;
  if (!suite_task.candidates.empty() || suite_task.has_solutions || suite_task.plain.empty()) return;
  if (!is_problem || suite_task.plain.front()->hash != reference->hash) suite_task.candidates.swap(suite_task.plain);
}

}  // namespace hone
