#pragma once

#include <functional>
#include <optional>

#include "base/process.hpp"
#include "worker/protocol.hpp"

namespace hone {

/// The judge's handle on a builder or a worker: this program started again, in a scratch folder of its own, with an
/// environment that holds no secrets. The child dies with this process, or sooner with the thread that started it.
class Child {
 public:
  /// Waits at most for a fork server, while the child confines itself and opens its device. `wrapper` goes before its command.
  explicit Child(const ChildConfig& config, const Strings& wrapper = {});

  /// Waits for the answer to the configuration. Throws `MachineFault` if the child could not start.
  void await_ready();

  /// Whether `await_ready` would return at once.
  bool has_answered() const;

  /// Sends a message and waits for the answer. Without one, the child is dead: see `timed_out` and `own_exit`.
  /// Time counts only while `clock_runs`, if that is given, and this process is not suspended.
  std::optional<Packet> ask(const Packet& message, double timeout_s, const std::function<bool()>& clock_runs = {});

  /// Closes the connection and waits for the child to end by itself.
  void dismiss(double timeout_s);

  bool alive() const { return !exit_; }
  bool timed_out() const { return timed_out_; }

  /// How it ended. Nothing if the judge had to kill it.
  std::optional<Exit> own_exit() const { return killed_ ? std::nullopt : exit_; }

  /// How the machine has spoilt its scratch folder, or "". A failure is then not the kernel's.
  std::string scratch_problem() const;

  /// A plain file that it has left in its working folder, or "". It must have ended, or could swap that for a link.
  std::string file_left(const std::string& name) const;

  void kill();
  Process& process() { return *process_; }

 private:
  /// Polls the descriptor while draining the child's output, which it could otherwise block on.
  bool wait_for(int descriptor, short events, double& seconds_left, const std::function<bool()>& clock_runs);
  std::optional<Packet> receive(double seconds_left, const std::function<bool()>& clock_runs);

  TempFolder scratch_;
  std::optional<Channel> channel_;
  std::optional<Process> process_;
  std::optional<Exit> exit_;
  bool ready_ = false;
  bool timed_out_ = false;
  bool killed_ = false;
};

/// If the arguments are those that `Child` starts this program with, plays that part and never returns.
/// `main` calls it first.
void serve_if_child(int argc, char** argv);

inline constexpr const char* kChildArgument = "--be-child";

/// With a command after it, runs that, and ends its whole process group if the starting thread ends first.
inline constexpr const char* kWrapperArgument = "--be-wrapper";

}  // namespace hone
