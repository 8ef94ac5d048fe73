#include "support/workspace.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>

#include "backend/backend.hpp"
#include "base/host.hpp"
#include "base/process.hpp"
#include "support/scripted_executor.hpp"

namespace hone {
namespace {

std::vector<char*> pointers_to(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

fs::path capture_file(const fs::path& folder, pid_t process, const char* stream) {
  return folder / fmt::format("{}.{}", process, stream);
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Ran& ran) {
  return stream << "status " << ran.status << "\nstdout:\n" << ran.out << "\nstderr:\n" << ran.err;
}

Workspace::Workspace() {
  fs::create_directories(path());
  fs::create_directories(home());
  const fs::path shared_cache = this_program().parent_path() / "test-cache";
  std::error_code read_only;
  fs::create_directories(shared_cache, read_only);
  if (!read_only) fs::create_directory_symlink(shared_cache, home() / "cache");
}

void Workspace::add_fixture(const std::string& name) const {
  unpack(fixture_files(), "tests/fixtures/" + name + "/", path(name));
  ASSERT_TRUE(fs::exists(path(name))) << "no such fixture";
}

pid_t Workspace::start(const Strings& arguments, const Strings& variables) const {
  Strings command = {this_program().parent_path() / "hone"};
  if (is_scripted && arguments.front() != "check") command = {this_program(), std::string(kScriptedArgument)};
  append(command, arguments);
  Strings environment = variables;
  environment.push_back("HONE_HOME=" + home().string());
  for (const std::string& inherited : current_environment()) {
    const std::string start = inherited.substr(0, inherited.find('=') + 1);
    if (std::ranges::none_of(variables, [&](const std::string& own) { return own.starts_with(start); }) &&
        start != "HONE_HOME=")
      environment.push_back(inherited);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, path().c_str());
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "../out", O_WRONLY | O_CREAT | O_EXCL, 0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "../err", O_WRONLY | O_CREAT | O_EXCL, 0600);
  pid_t process = 0;
  errno = posix_spawn(&process, command[0].c_str(), &actions, nullptr, pointers_to(command).data(),
                      pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (process == 0) fail_with_errno("start hone");
  for (const char* stream : {"out", "err"})
    fs::rename(folder_.path() / stream, capture_file(folder_.path(), process, stream));
  return process;
}

Ran Workspace::finish(pid_t process) const {
  int status = 0;
  waitpid(process, &status, 0);
  const auto captured = [&](const char* stream) {
    return try_read(capture_file(folder_.path(), process, stream)).value();
  };
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), captured("out"), captured("err")};
}

bool wants_slow_tests() { return !environment("HONE_SLOW_TESTS").empty(); }

const std::string& gpu_absence() {
  static const std::string reason = []() -> std::string {
    try {
      find_device("cuda");
      return "";
    } catch (const MachineFault& fault) {
      return fault.what();
    }
  }();
  return reason;
}

}  // namespace hone
