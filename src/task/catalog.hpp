// Finding tasks and kernels from what a user types.
#pragma once

#include <string>
#include <vector>

#include "task/task.hpp"

namespace hone {

Strings shipped_task_names();

/// The `task.toml` that `name` stands for: that file, the one in that folder, or that of a task that ships with hone.
/// A shipped task is unpacked below `cache`, so that compilers' messages and people can find its files.
fs::path find_task_file(const std::string& name, const fs::path& cache);

/// The kernel at `name`, counted from the working folder or else from the task's.
KernelRef find_kernel(const Task& task, const std::string& name);

/// The kernels in the task's folder that are not its baselines or helpers, the plain ones first.
std::vector<fs::path> own_kernel_files(const Task& task);

/// Those that suit the task's types, after a reference that is itself a kernel.
std::vector<KernelRef> own_kernels(const Task& task);

std::vector<KernelRef> baseline_kernels(const Task& task);

}  // namespace hone
