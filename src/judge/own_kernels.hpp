// Tells the device kernels that a source defines from those that it has a library run.
#pragma once

#include "kernel/kernel.hpp"
#include "trial/timeline.hpp"

namespace hone {

/// Whether a device kernel or a PyTorch operator, by its demangled name, computes for a library. Those that only fill
/// or copy do not.
bool is_library_work(const std::string& name, const std::string& source);

/// Of the time in which the device worked. Without a timeline it is known only for a kernel that uses no library.
/// `ran` is as in a `Result`.
std::optional<double> library_share(const Timeline& timeline, const Strings& ran, const Kernel& kernel);

/// The name without its return type, its parameters and most of its template arguments.
std::string short_kernel_name(const std::string& name);

}  // namespace hone
