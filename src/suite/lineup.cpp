#include "suite/lineup.hpp"

#include <algorithm>

#include "backend/bind.hpp"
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
  if (!found.empty()) return found;
  if (fs::is_directory(place, ignored) && !contains(shipped_task_names(), place))
    throw BadInput({place}, "no folder in it has a task.toml; name another");
  return {place};
}

bool offers(const Task& task, const std::string& choice) {
  const Strings sides = split(choice, '=');
  const auto alias = sides.size() == 2 ? task.offered_types.find(sides[0]) : task.offered_types.end();
  return alias != task.offered_types.end() && contains(alias->second, sides[1]);
}

void cast_kernels(Lineup& lineup, const fs::path& solutions) {
  const Task& task = *lineup.task;
  const std::vector<KernelRef> own = own_kernels(task);
  // A reference that is a kernel comes first, but is the plain one only for want of another.
  const KernelRef reference = task.kernel_reference ? own.front() : nullptr;
  for (const KernelRef& kernel : own) {
    if (kernel != reference) (kernel->name.starts_with("plain") ? lineup.plain : lineup.entrants).push_back(kernel);
  }
  if (reference) lineup.plain.push_back(reference);
  lineup.baselines = baseline_kernels(task);
  if (solutions.empty()) return;
  lineup.has_guests = true;
  lineup.hidden = withheld_files(task, true);
  lineup.entrants = solutions_for(task, solutions, lineup.hidden);
}

Lineup lineup_of(const std::string& path, const fs::path& file, const LineupChoices& choices) {
  Lineup lineup{.name = fs::weakly_canonical(fs::absolute(file)).parent_path().filename(), .path = path};
  try {
    lineup.task = load_task(file);
    std::ranges::copy_if(choices.types, std::back_inserter(lineup.types),
                         [&](const std::string& choice) { return offers(*lineup.task, choice); });
    if (!lineup.types.empty()) lineup.task = load_task(file, lineup.types);
    cast_kernels(lineup, choices.solutions);
  } catch (const std::runtime_error& error) {
    lineup.problem = printable(error.what());
  }
  return lineup;
}

}  // namespace

std::vector<Lineup> find_lineups(const LineupChoices& choices, const fs::path& cache) {
  if (std::error_code ignored; !choices.solutions.empty() && !fs::is_directory(choices.solutions, ignored))
    throw BadInput({"--kernels"}, "no such folder '{}'; check the path", printable(choices.solutions.string()));
  Strings paths = choices.places.empty() ? shipped_task_names() : Strings();
  for (const std::string& place : choices.places) append(paths, tasks_at(place));

  std::vector<Lineup> lineups;
  Strings files;
  for (const std::string& path : paths) {
    const fs::path file = find_task_file(path, cache);
    if (contains(files, fs::weakly_canonical(file))) continue;
    files.push_back(fs::weakly_canonical(file));
    lineups.push_back(lineup_of(path, file, choices));
  }
  for (const std::string& choice : choices.types) {
    if (std::ranges::none_of(lineups, [&](const Lineup& one) { return !one.task || contains(one.types, choice); }))
      throw BadInput({"--type " + printable(choice)}, "no task offers it; write NAME=TYPE, from a task's [types]");
  }
  return lineups;
}

DeviceInfo best_device_for(const std::vector<Lineup>& lineups,
                           const std::function<DeviceInfo(const std::string& id)>& find_device) {
  for (const Backend* backend : backends()) {
    const auto runs = [&](const KernelRef& kernel) { return runs_on(*kernel, backend->name()); };
    const auto has_any = [&](const Lineup& lineup) {
      return std::ranges::any_of(lineup.entrants, runs) ||
             (!lineup.has_guests && std::ranges::any_of(lineup.plain, runs));
    };
    try {
      if (std::ranges::any_of(lineups, has_any)) return find_device(backend->name());
    } catch (const MachineFault&) {
      // The next back end may have a device.
    }
  }
  return find_device("cpu");
}

void narrow_to(const DeviceInfo& device, Lineup& lineup) {
  const auto is_foreign = [&](const KernelRef& kernel) { return !runs_on(*kernel, device.backend); };
  const auto is_unfit = [&](const KernelRef& kernel) { return !incompatibility(*kernel, device).empty(); };
  // A guest that needs another architecture is told so.
  lineup.has_guests ? std::erase_if(lineup.entrants, is_foreign) : std::erase_if(lineup.entrants, is_unfit);
  std::erase_if(lineup.plain, is_unfit);
  std::erase_if(lineup.baselines, is_unfit);
  if (lineup.plain.size() > 1) lineup.plain.resize(1);
  if (lineup.entrants.empty() && !lineup.has_guests) lineup.entrants.swap(lineup.plain);
}

}  // namespace hone
