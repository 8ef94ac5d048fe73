#include "worker/fork_server.hpp"

#include <fcntl.h>
#include <sys/prctl.h>

#include <map>
#include <mutex>

#include "backend/python/host.hpp"
#include "worker/child.hpp"

namespace hone {
namespace {

class ForkServer {
 public:
  void start_ahead(const ChildConfig& config) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(was_asked_, true)) child_ = started(config);
  }

  std::optional<pid_t> fork_child(const ChildConfig& config, const Command& command, int output) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(was_asked_, true)) {
      // A GPU's host has the cores to import twice at once.
      if (config.uses_gpu) child_ = started(config);
      return std::nullopt;
    }
    // It is kept only if all goes well. It also dies with the thread that started it, and is then started again.
    std::unique_ptr<Child> child = child_ ? std::move(child_) : started(config);
    try {
      child->await_ready();
    } catch (const MachineFault&) {
      return std::nullopt;  // a fresh child will meet the same fault, and report it
    }
    Packet request{.text = command.folder};
    for (const int descriptor : {output, command.inherit})
      request.descriptors.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
    const pid_t id = adopt_orphan(*child, request);
    if (id <= 0) return std::nullopt;
    child_ = std::move(child);
    return id;
  }

 private:
  static std::unique_ptr<Child> started(ChildConfig config) {
    config.is_fork_server = true;
    config.will_time = config.will_time || config.uses_gpu;
    return std::make_unique<Child>(config);
  }

  /// This process takes in orphans only for the moment, as it would never collect any others.
  static pid_t adopt_orphan(Child& fork_server, const Packet& request) {
    constexpr double kLongestFork = 30;
    static std::mutex adopting;
    const std::lock_guard lock(adopting);
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return 0;
    const std::shared_ptr<void> until_done(nullptr, [](void*) { prctl(PR_SET_CHILD_SUBREAPER, 0); });
    const std::optional<Packet> answer = fork_server.ask(request, kLongestFork);
    return answer ? std::stoi(answer->text) : 0;
  }

  std::mutex mutex_;
  bool was_asked_ = false;
  std::unique_ptr<Child> child_;
};

/// The kinds differ in what they import, and in the environment that libraries read as they load.
ForkServer& fork_server_for(const ChildConfig& config) {
  static std::mutex mutex;
  static std::map<std::tuple<bool, bool, bool>, ForkServer> servers;
  const std::lock_guard lock(mutex);
  return servers[{config.backend.empty(), config.uses_gpu, config.will_time || config.uses_gpu}];
}

}  // namespace

std::optional<pid_t> fork_from_fork_server(const ChildConfig& config, const Command& command, int output) {
  if (config.runtime != Runtime::pytorch || config.sanitized || config.is_fork_server) return std::nullopt;
  return fork_server_for(config).fork_child(config, command, output);
}

void start_fork_server_for(const DeviceInfo& gpu) {
  const ChildConfig config{.backend = gpu.backend, .uses_gpu = true, .runtime = Runtime::pytorch};
  fork_server_for(config).start_ahead(config);
}

void serve_as_fork_server(Channel& channel, const ChildConfig& config) {
  const PythonForkServer python(config.backend.empty(), config.uses_gpu);
  channel.send(pack(Reply()));
  while (const std::optional<Packet> request = channel.receive()) {
    if (const std::string id = python.fork_child(request->text); !id.empty()) {
      channel.send({.text = id});
      continue;
    }
    for (const int output : {STDOUT_FILENO, STDERR_FILENO}) dup2(request->descriptors.at(0).get(), output);
    dup2(request->descriptors.at(1).get(), kInheritedDescriptor);
    close_descriptors_from(kInheritedDescriptor + 1);
    return;
  }
  _exit(0);
}

}  // namespace hone
