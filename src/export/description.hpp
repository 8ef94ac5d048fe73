// A task or an export as the Python package needs it: JSON in which every expression is a tree. python/hone/interface.py
// and python/hone/pytorch/ read it.
#pragma once

#include "backend/compiler.hpp"
#include "export/manifest.hpp"

namespace hone {

std::string describe_task(const TaskInterface& task);

/// The task, and each variant's plan. It has no steps if only the export's launcher can run it.
std::string describe_export(const Manifest& manifest);

/// For each step of a CUDA kernel, its function's name in the binary and its parameters' types; or null.
std::string describe_functions(const LaunchPlan& plan, const Binary& binary);

}  // namespace hone
