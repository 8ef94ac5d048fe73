#include "backend/cuda/toolkit.hpp"

#include "base/error.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

std::optional<fs::path> find_toolkit() {
  std::vector<fs::path> places = {environment("CUDA_HOME"), environment("CUDA_PATH")};
  for (const fs::path& nvcc : find_programs("nvcc")) places.push_back(fs::canonical(nvcc).parent_path().parent_path());
  append(places, {"/usr/local/cuda", "/opt/cuda", "/usr"});
  for (const fs::path& place : places) {
    if (std::error_code ignored; !place.empty() && fs::exists(place / "include/cuda_fp16.h", ignored))
      return fs::canonical(place);
  }
  return std::nullopt;
}

Strings existing_in_toolkit(const Strings& names) {
  Strings found;
  for (const std::string& name : names) {
    std::error_code ignored;
    if (toolkit_folder() && fs::exists(*toolkit_folder() / name, ignored)) found.push_back(*toolkit_folder() / name);
  }
  return found;
}

}  // namespace

const std::optional<fs::path>& toolkit_folder() {
  static const std::optional<fs::path> folder = find_toolkit();
  return folder;
}

Strings toolkit_include_folders() { return existing_in_toolkit({"include", "include/cccl"}); }

Strings toolkit_library_folders() { return existing_in_toolkit({"lib64", "lib", "extras/CUPTI/lib64"}); }

std::optional<fs::path> toolkit_program(const std::string& name) {
  for (const std::string& program : existing_in_toolkit({"bin/" + name})) return program;
  for (const fs::path& program : find_programs(name)) return program;
  return std::nullopt;
}

Strings toolkit_library_names(const std::string& stem) {
  Strings folders = toolkit_library_folders();
  folders.emplace_back();
  Strings names;
  for (const std::string& folder : folders) {
    for (const char* version : {".13", ".12", ""})
      names.push_back(fs::path(folder) / fmt::format("lib{}.so{}", stem, version));
  }
  return names;
}

}  // namespace hone
