#include "base/home.hpp"

#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

fs::path preferred_home() {
  if (const std::string chosen = environment("HONE_HOME"); !chosen.empty()) return fs::absolute(chosen);
  if (const fs::path data = environment("XDG_DATA_HOME"); data.is_absolute()) return data / "hone";
  const fs::path user = environment("HOME");
  return user.empty() ? user : fs::absolute(user / ".local/share/hone");
}

/// Why `folder` cannot serve, or "".
std::string obstacle_to(const fs::path& folder) {
  if (folder.empty()) return "HOME is not set";
  std::error_code error;
  fs::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) == 0) return "";
  return fmt::format("cannot write to {} ({})", folder.string(), system_message(error ? error.value() : errno));
}

}  // namespace

Home::Home() : path_(preferred_home()) {
  if (const std::string obstacle = obstacle_to(path_); !obstacle.empty()) {
    path_ = stand_in_.emplace().path();
    warning_ = obstacle + ", so this run uses a temporary store; set HONE_HOME to a writable folder to keep results";
  }
}

}  // namespace hone
