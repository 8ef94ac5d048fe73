// What the files of an export must agree on.
#pragma once

#include "export/builds.hpp"

namespace hone {

struct ExportLayout {
  const ExportSpec& spec;
  const Task& task;
  /// `hone_rmsnorm`, or `hone_rmsnorm_f32` in another type than the task's first.
  std::string symbol;
  Language language = Language::cpp;
  /// In the order in which the launcher tries them.
  std::vector<Build> builds;
  /// Whether some build takes each size of the task's.
  bool is_whole = false;
  /// Those that a caller chooses.
  std::vector<Axis> free_axes;
  /// The task's arguments, then the free axes that are none.
  std::vector<Argument> parameters;
  /// What restricts the axes, for any kernel.
  std::vector<Expression> requirements;
  /// The scalars that are sizes in all but name, so that the launcher takes only their checked values.
  Strings pinned;
  /// With the suffix of an `arch` line.
  std::string architecture;
  /// For the compiler, without the folders.
  Strings options;
  Flags flags;
  Strings notes;

  bool has_launcher() const { return hone::has_launcher(language); }

  /// The file that holds the variant at that place.
  std::string source_name(std::size_t variant) const;

  /// What suits every build.
  int alignment() const;

  /// Whether a kernel has a `setup`.
  bool has_state() const;

  /// Whether a call does no more than add work to its stream.
  bool only_enqueues() const;
};

ExportLayout layout_of(const ExportSpec& spec);

bool takes_stream(const LaunchPlan::Call& entry);

/// Whether all its code is known, and names no stream.
bool keeps_to_default_stream(const Kernel& kernel);

}  // namespace hone
