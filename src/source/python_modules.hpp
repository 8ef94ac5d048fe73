#pragma once

#include <map>

#include "base/files.hpp"
#include "base/text.hpp"

namespace hone {

/// The text of each `.py` file beside `file` that the source imports, or that one of those does, by the module's name.
/// Their paths are added to `found`.
std::map<std::string, std::string> modules_beside(const std::string& source, const fs::path& file,
                                                  std::vector<fs::path>& found);

}  // namespace hone
