#include "worker/child.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "backend/backend.hpp"
#include "backend/python/interpreter.hpp"
#include "base/clock.hpp"
#include "base/host.hpp"
#include "base/interrupt.hpp"
#include "worker/fork_server.hpp"

namespace hone {
namespace {

/// Both lie in a child's scratch folder. It can remove neither, so it cannot blame the machine for its own faults.
constexpr const char* kWorkingFolder = "work";
constexpr const char* kMarkerFile = "in-use";

const Strings kSearchPaths = {"LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"};

// clang-format off
const Strings kSettings = {
    "PATH", "CC", "CXX", "NVCC_CCBIN", "CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY", "OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES", "OMP_STACKSIZE", "OMP_WAIT_POLICY",
    "MKL_NUM_THREADS", "OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "POCL_DEVICES", "POCL_MAX_PTHREAD_COUNT", "TRITON_INTERPRET"};
// clang-format on

Strings child_environment(const fs::path& scratch, const ChildConfig& config) {
  // nvcc hands TMPDIR to a shell, so it must be plain whatever the scratch folder's path is.
  Strings variables = {"HOME=" + scratch.string(), "TMPDIR=.", "LC_ALL=C", "CUDA_CACHE_DISABLE=1"};
  // Threads that spin between regions save microseconds, and on a busy machine cost milliseconds.
  if (!config.will_time) variables.emplace_back("OMP_WAIT_POLICY=passive");
  // PoCL would otherwise run a linker at the first launch with each group size, which a worker may not.
  variables.emplace_back("POCL_WORK_GROUP_SPECIALIZATION=0");
  for (const Strings* names : {&kSearchPaths, &kSettings}) {
    for (const std::string& name : *names) {
      if (const std::string value = environment(name.c_str()); !value.empty()) variables.push_back(name + "=" + value);
    }
  }
  // These work only together: with a kind of core but without its cache's size, OpenBLAS can crash.
  std::ranges::copy_if(current_environment(), std::back_inserter(variables),
                       [](const std::string& variable) { return variable.starts_with("OPENBLAS_"); });
  for (const Backend* backend : backends()) append(variables, backend->child_variables());
  if (environment("OMP_NUM_THREADS").empty()) variables.push_back(fmt::format("OMP_NUM_THREADS={}", usable_cores()));
  if (config.runtime == Runtime::native) return variables;
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("PATH="); });
  append(variables, python_install().environment);
  return variables;
}

ChildConfig with_toolchains(ChildConfig config) {
  static const Strings kToolchains = [] {
    Strings folders;
    for (const Backend* backend : backends()) {
      for (const fs::path& folder : backend->toolchain_folders()) folders.push_back(folder);
    }
    for (const std::string& name : kSearchPaths) append(folders, split(environment(name.c_str()), ':'));
    std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/') || folder == "/"; });
    return folders;
  }();
  append(config.access.readable, kToolchains);
  if (config.runtime != Runtime::native) append(config.access.readable, python_install().folders);
  return config;
}

}  // namespace

Child::Child(const ChildConfig& config, const Strings& wrapper) {
  auto [channel, other_end] = Channel::open();
  Strings arguments;
  if (!wrapper.empty()) arguments = {this_program(), kWrapperArgument};
  append(arguments, wrapper);
  append(arguments, {this_program(), kChildArgument});
  const fs::path folder = scratch_.path() / kWorkingFolder;
  write_file(scratch_.path() / kMarkerFile, "");
  fs::create_directory(folder);
  const Command command{arguments, child_environment(folder, config), folder, other_end.get(), true};
  process_.emplace(command, [&](int output) { return fork_from_fork_server(config, command, output); });
  channel_.emplace(std::move(channel)).send(pack(with_toolchains(config)));
}

bool Child::has_answered() const { return ready_ || exit_ || channel_->has_news(); }

void Child::await_ready() {
  constexpr double kLongestStart = 120;
  if (ready_) return;
  const std::optional<Packet> packet = receive(kLongestStart, {});
  const std::optional<Reply> reply = packet ? unpack<Reply>(*packet) : std::nullopt;
  ready_ = reply && reply->verdict == Verdict::pass;
  if (ready_) return;
  kill();
  if (reply) throw MachineFault(reply->reason);
  throw MachineFault(fmt::format("a helper process {} while starting: {}", timed_out_ ? "hung" : to_string(*exit_),
                                 join(words(printable(process_->take_output().substr(0, 500))), " ")));
}

std::optional<Packet> Child::ask(const Packet& message, double timeout_s, const std::function<bool()>& clock_runs) {
  await_ready();
  heed_interrupt();
  channel_->send(message,
                 [&](int descriptor, short events) { return wait_for(descriptor, events, timeout_s, clock_runs); });
  return receive(timeout_s, clock_runs);
}

void Child::dismiss(double timeout_s) {
  channel_.reset();
  while (process_->output_descriptor() >= 0 && wait_for(-1, 0, timeout_s, {})) {
  }
  kill();
}

std::string Child::scratch_problem() const {
  constexpr std::uintmax_t kLeastRoom = 1 << 20;
  const fs::path& folder = scratch_.path();
  std::error_code ignored;
  if (!fs::exists(folder / kMarkerFile, ignored) || !fs::exists(folder / kWorkingFolder, ignored))
    return fmt::format("something removed the temporary files in {}; set TMPDIR to a folder that is left alone",
                       folder.string());
  const fs::space_info space = fs::space(folder, ignored);
  if (space.capacity == 0 || space.available >= kLeastRoom) return "";
  return fmt::format("the disk with {} is full; make room, or set TMPDIR to another", folder.string());
}

std::string Child::file_left(const std::string& name) const {
  constexpr std::uintmax_t kMostBytes = 64 << 20;
  const fs::path file = scratch_.path() / kWorkingFolder / name;
  std::error_code ignored;
  const bool is_plain = is_within(file, scratch_.path()) && fs::is_regular_file(file, ignored);
  return !alive() && is_plain && fs::file_size(file, ignored) <= kMostBytes ? try_read(file).value_or("") : "";
}

void Child::kill() {
  if (exit_) return;
  killed_ = true;
  exit_ = process_->kill();
}

std::optional<Packet> Child::receive(double seconds_left, const std::function<bool()>& clock_runs) {
  std::optional<Packet> packet = channel_->receive(
      [&](int descriptor, short events) { return wait_for(descriptor, events, seconds_left, clock_runs); });
  if (packet) return packet;
  // A process that has closed the connection is usually dying, and its own status says more than our signal would.
  if (!timed_out_ && !channel_->garbled() && process_->ends_within(2)) exit_ = process_->wait();
  kill();
  return std::nullopt;
}

bool Child::wait_for(int descriptor, short events, double& seconds_left, const std::function<bool()>& clock_runs) {
  constexpr int kSliceMs = 50;
  heed_interrupt();
  timed_out_ = seconds_left <= 0;
  if (timed_out_) return false;
  const Stopwatch stopwatch;
  std::array<pollfd, 2> watched = {{{descriptor, events, 0}, {process_->output_descriptor(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), kSliceMs);
  if (watched[1].revents != 0) process_->collect_output();
  if (!clock_runs || clock_runs()) seconds_left -= std::min(stopwatch.seconds(), 4e-3 * kSliceMs);
  return true;
}

}  // namespace hone
