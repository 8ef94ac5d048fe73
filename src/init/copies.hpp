// A task's own copies of the user's file and of its headers.
#pragma once

#include "init/draft.hpp"

namespace hone {

/// The folder that holds a file and all its headers.
fs::path common_folder(const fs::path& file, const std::vector<fs::path>& headers);

/// They lie as the originals do. A file that lies deeper than the task's folder is included from there. For the launch
/// form they keep only their device code.
void add_copies(Draft& draft, const fs::path& file, std::vector<fs::path> headers, bool is_launched);

/// The `flags` line that they need, or "". `root` is the originals' common folder.
std::string flags_line(const PreprocessorFlags& given, const Preprocessed& text, const fs::path& root,
                       bool has_host_code);

}  // namespace hone
