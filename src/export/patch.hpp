// A winner as changes to the user's own files.
#pragma once

#include "kernel/params.hpp"
#include "task/task.hpp"

namespace hone {

struct Patch {
  /// Empty if nothing changes.
  std::string text;
  /// Where to apply it: the top of the files' repository, or else the folder that holds them all.
  fs::path folder;
  /// What it leaves for the user to do.
  Strings notes;
};

/// Turns the start's files, or the originals of which the task has copies, into the winner. Throws `BadInput` with the
/// reason if that takes more than new bodies, values and launch sizes.
Patch patch_for(const Task& task, const Kernel& start, const Kernel& winner, const Params& params);

}  // namespace hone
