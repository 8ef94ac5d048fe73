// Which tasks a suite has, and which kernels meet in each.
#pragma once

#include <functional>

#include "backend/device.hpp"
#include "init/problems.hpp"
#include "task/task.hpp"

namespace hone {

struct SuiteTask;
using SuiteTaskRef = std::shared_ptr<const SuiteTask>;

/// A task with the part that each kernel plays in it.
struct SuiteTask {
  /// Its folder's, and how a command line would name it.
  std::string name;
  std::string path;
  /// Why it cannot be judged, or "". The rest may then be missing.
  std::string problem;

  TaskRef task;
  /// The same under KernelBench's own test, if it was imported with fixed shapes.
  TaskRef allclose;
  /// The `--type` values that apply to it.
  Strings types;
  /// The kernels on trial.
  std::vector<KernelRef> candidates;
  /// They are someone's solutions, and not the task's own.
  bool has_solutions = false;
  /// What a newcomer would write, the most fitting first.
  std::vector<KernelRef> plain;
  std::vector<KernelRef> baselines;
  /// The files that compilers and kernels must not read.
  Strings hidden;
  /// For a problem that is being imported, which has only its name and its path so far.
  std::shared_future<SuiteTaskRef> imported;
};

struct SuiteChoices {
  /// Tasks, problems, and folders with either at any depth. None stands for the tasks that ship with hone.
  Strings places;
  Strings types;
  /// A folder with `TASK.cu` or `TASK/*` for each task, which are the candidates in place of its own. Or empty.
  fs::path solutions;
  /// Where shipped tasks are unpacked, and problems imported.
  fs::path cache;
  /// For the importer.
  Access access;
  bool fixed_shapes = false;
};

/// The tasks of a suite. KernelBench problems among them are imported in the background.
struct SuiteTasks {
  std::vector<SuiteTask> tasks;
  std::unique_ptr<JobQueue<SuiteTaskRef>> imports;
};

/// Throws `BadInput` for a place without tasks, or a type that no task offers. A bad task is only a `problem`.
SuiteTasks find_suite_tasks(const SuiteChoices& choices);

/// The best device for which any task has a kernel.
DeviceInfo best_device_for(const std::vector<SuiteTask>& suite_tasks,
                           const std::function<DeviceInfo(const std::string& id)>& find_device);

/// Keeps the kernels that run on the device, and one plain one.
void narrow_to(const DeviceInfo& device, SuiteTask& suite_task);

/// Makes the plain kernel the candidate if there is no other. A problem's own model solves nothing, and stays out.
void fall_back_to_plain(SuiteTask& suite_task);

}  // namespace hone
