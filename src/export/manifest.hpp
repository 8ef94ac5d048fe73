#pragma once

#include "export/layout.hpp"

namespace hone {

/// All that a program needs to build the export and to call it, as JSON.
std::string manifest_of(const ExportLayout& layout);

/// What it takes to call an export.
struct Manifest {
  struct Entry {
    /// It has no steps: only what decides whether the variant takes a call.
    LaunchPlan selection;
    fs::path source;
    Params params;
    /// The kernel as the judge ran it, if it is CUDA with plain launches; or else "".
    std::string text;
  };

  TaskInterface task;
  std::vector<Entry> variants;
  std::string architecture;
};

/// The kernel and the whole plan of a variant that is in Python or has a `text`.
std::pair<KernelRef, LaunchPlan> plan_of(const TaskInterface& task, const Manifest::Entry& variant);

/// Throws `BadInput`.
Manifest read_manifest(const fs::path& file);

/// What a manifest says that its user must know.
Strings notes_in(const std::string& manifest);

}  // namespace hone
