#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"
#include "base/library.hpp"

namespace hone {

/// The CUDA toolkit's folder: `CUDA_HOME`, `CUDA_PATH`, that of the nvcc on the PATH, or a usual place.
const std::optional<fs::path>& toolkit_folder();

/// Those of the toolkit's folders that exist.
Strings toolkit_include_folders();
Strings toolkit_library_folders();

/// A program of the toolkit, or else from the PATH.
std::optional<fs::path> toolkit_program(const std::string& name);

/// The names to try for one of the toolkit's libraries, such as "nvrtc": in the toolkit, then on the loader's path.
Strings toolkit_library_names(const std::string& stem);

}  // namespace hone
