// What a command line and a request choose in the same way: shapes, params, baselines and confinement.
#pragma once

#include "backend/backend.hpp"
#include "generator/generate.hpp"
#include "trial/request.hpp"

namespace hone {

/// "needs a cuda device, and there is none: ...".
std::string lack_of(const std::string& backend, const std::string& reason);

/// The given shapes, or without any the task's own for this kind of device. `where` names the flag or key that gives
/// shapes.
std::vector<Target> targets_for(const Task& task, const DeviceInfo& device, const std::vector<Shape>& shapes,
                                const Location& where);

std::vector<KernelRef> baselines_for(const Task& task, const DeviceInfo& device);

/// The task's PyTorch reference as it is and under `torch.compile`, or none if it has no such reference. They run only
/// at the targets, so that PyTorch compiles for exactly those.
std::vector<KernelRef> pytorch_baselines(const Task& task, const std::vector<Target>& targets, const fs::path& cache);

/// Whether the generator writes kernels for that back end.
bool can_generate_for(const Backend& backend);

/// For the target that weighs most. Throws `BadInput` if there can be none.
std::vector<GeneratedKernel> generate_for(const Task& task, const DeviceInfo& device,
                                          const std::vector<Target>& targets);

/// Those of them that a search takes. A vendor's library stays out with `own_kernels_only`, and where it is a baseline.
std::vector<GeneratedKernel> generate_rivals(const Request& request, const DeviceInfo& device);

/// What the names of generated kernels start with: the folder to which `hone generate` writes by default.
inline const std::string kGeneratedFolder = "generated/";

/// Their files are put below `cache`, for workers and for compilers' messages.
std::vector<KernelRef> load_generated(const Task& task, const std::vector<GeneratedKernel>& kernels,
                                      const fs::path& cache);

/// Pins the settings in each kernel. Throws `BadInput` for one that no kernel tunes.
void pin_all(std::vector<KernelRef>& kernels, const Params& settings, const Location& where);

/// Throws `MachineFault` unless this system can confine a kernel fully.
void require_confinement();

}  // namespace hone
