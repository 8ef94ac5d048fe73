#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/files.hpp"

namespace hone {

/// A file that the build copied into the program, named by its path in the source tree.
struct EmbeddedFile {
  std::string_view name;
  std::string_view bytes;
};

using Bundle = std::span<const EmbeddedFile>;

/// The tasks, headers and device code that ship with hone. The build generates the definition.
Bundle shipped_files();

std::optional<std::string_view> find_shipped(std::string_view name);

/// A file that is known to ship.
std::string shipped(std::string_view name);

/// Writes the files whose names start with `prefix` below `folder`, leaving those that are there and unchanged.
void unpack(Bundle bundle, std::string_view prefix, const fs::path& folder);

}  // namespace hone
