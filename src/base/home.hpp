#pragma once

#include <optional>
#include <string>

#include "base/files.hpp"

namespace hone {

/// The folder that holds the store and every cache: `HONE_HOME`, else `hone` in the user's data folder.
/// If that cannot be written, a temporary folder stands in for the life of this object.
class Home {
 public:
  Home();

  const fs::path& path() const { return path_; }
  fs::path cache() const { return path_ / "cache"; }

  /// Why a temporary folder is in use, or "".
  const std::string& warning() const { return warning_; }

 private:
  fs::path path_;
  std::optional<TempFolder> stand_in_;
  std::string warning_;
};

}  // namespace hone
