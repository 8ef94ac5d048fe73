#include "worker/worker.hpp"

#include <fcntl.h>

#include "base/clock.hpp"
#include "worker/worker_loop.hpp"

namespace hone {
namespace {

constexpr std::size_t kLongestOutput = 16 << 10;

/// Mapping memory and loading a library take time that says nothing about the kernel.
constexpr double kLeastTimeToPrepare = 10;

bool is_writable(const Buffer& buffer) { return buffer.role != Role::in; }

std::string with_occasion(const std::string& signature, Call::Occasion occasion) {
  const char* word = occasion == Call::Occasion::first   ? "first"
                     : occasion == Call::Occasion::later ? "later"
                                                         : "first_timed";
  return fmt::format(R"({{"occasion":"{}",{})", word, signature.substr(1));
}

/// A worker that has run a kernel's host code may say anything.
bool is_plausible(const Reply& reply) {
  const auto verdicts = {Verdict::pass,      Verdict::wrong,       Verdict::crash,
                         Verdict::violation, Verdict::build_error, Verdict::error};
  return contains(verdicts, reply.verdict) && reply.time_us >= 0;
}

}  // namespace

std::optional<Rejection> Worker::prepare(const Call& call, double timeout_s) {
  was_tidied_ = false;
  WorkRequest request{.forget = take_expired(), .delays_inputs = call.delays_inputs};
  std::vector<Descriptor> descriptors;
  for (const Buffer& buffer : call.buffers) {
    SharedResource& resource = resources_[{buffer.block.get(), is_writable(buffer)}];
    if (resource.id != 0) continue;
    resource = {.owner = buffer.block, .id = ++last_id_};
    request.map.push_back({resource.id, buffer.block->size, is_writable(buffer)});
    if (!descriptors.emplace_back(fcntl(buffer.block->descriptor.get(), F_DUPFD_CLOEXEC, 0)))
      fail_with_errno("share memory");
  }
  SharedResource& module = resources_[{call.binary.get(), false}];
  if (module.id == 0) {
    module = {.owner = call.binary, .id = ++last_id_};
    request.load = *call.binary;
    has_host_code_ = has_host_code_ || call.binary->host_code;
  }
  request.module = module.id;
  if (std::exchange(module.prepared_setting, call.setting) != call.setting || request.load)
    request.actions = call.setup;
  if (!call.signature.empty() && call.occasion != Call::Occasion::repeat) {
    request.signature = with_occasion(call.signature, call.occasion);
    request.regions = regions_of(call);
    request.repeats = call.repeats;
  } else if (request.forget.empty() && request.map.empty() && !request.load && request.actions.empty()) {
    return std::nullopt;
  }
  return exchange(request, std::move(descriptors), std::max(timeout_s, kLeastTimeToPrepare)).rejection;
}

Outcome Worker::run(const Call& call, Clocking clocking, double timeout_s) {
  WorkRequest request{.module = resources_.at({call.binary.get(), false}).id,
                      .actions = call.actions,
                      .repeats = call.repeats,
                      .clocking = clocking,
                      .delays_inputs = call.delays_inputs};
  if (call.signature.empty()) request.regions = regions_of(call);
  return exchange(request, {}, timeout_s);
}

std::vector<Region> Worker::regions_of(const Call& call) const {
  std::vector<Region> regions;
  for (const Buffer& buffer : call.buffers)
    regions.push_back({buffer.name, resources_.at({buffer.block.get(), is_writable(buffer)}).id, buffer.offset,
                       buffer.size(), buffer.stride});
  return regions;
}

std::shared_ptr<void> Worker::hold_if_starting() {
  if (child_.has_answered()) return nullptr;
  child_.process().signal(SIGSTOP);
  return {&child_.process(), [](Process* process) { process->signal(SIGCONT); }};
}

void Worker::tidy() {
  const WorkRequest request{.forget = take_expired(), .frees_caches = true};
  if (alive() && last_id_ > 0) exchange(request, {}, kLeastTimeToPrepare);
  was_tidied_ = true;
}

std::string Worker::dismiss() {
  child_.process().signal(SIGCONT);
  child_.dismiss(kLeastTimeToPrepare);
  return output_ + child_.process().take_output();
}

std::vector<std::shared_ptr<const void>> Worker::borrowed() const {
  std::vector<std::shared_ptr<const void>> owners;
  for (const auto& [key, resource] : resources_) owners.push_back(resource.owner.lock());
  return owners;
}

std::vector<std::uint64_t> Worker::take_expired() {
  std::vector<std::uint64_t> ids;
  for (const auto& [key, resource] : resources_) {
    if (resource.owner.expired()) ids.push_back(resource.id);
  }
  std::erase_if(resources_, [](const auto& entry) { return entry.second.owner.expired(); });
  return ids;
}

Outcome Worker::exchange(const WorkRequest& request, std::vector<Descriptor> descriptors, double timeout_s) {
  Packet message = pack(request);
  message.descriptors = std::move(descriptors);
  await_ready();
  Process& process = child_.process();
  const Stopwatch stopwatch;
  if (has_host_code_) process.signal(SIGCONT);
  const std::optional<Packet> answer = child_.ask(message, timeout_s);
  if (has_host_code_) process.signal(SIGSTOP);
  Outcome outcome{.round_trip_us = stopwatch.microseconds()};
  if (has_host_code_) process.freeze();

  // The log is that of the last request that printed anything.
  if (std::string printed = process.take_output(); !printed.empty()) output_ = std::move(printed);
  const std::optional<Reply> reply = answer ? unpack<Reply>(*answer) : std::nullopt;
  if (!reply || !is_plausible(*reply)) {
    outcome.rejection = explain_silence(timeout_s);
  } else if (reply->verdict != Verdict::pass) {
    outcome.rejection = {reply->verdict, printable(reply->reason.substr(0, 1000))};
    if (reply->fatal) child_.kill();
  } else {
    outcome.time_us = std::min(reply->time_us, outcome.round_trip_us);
    outcome.traces = reply->traces;
  }
  if (const std::string problem = outcome.rejection && has_host_code_ ? child_.scratch_problem() : "";
      !problem.empty()) {
    child_.kill();
    throw MachineFault(problem);
  }
  if (outcome.rejection)
    outcome.rejection->log = printable(output_.substr(0, std::min(output_.find(kFaultMark), kLongestOutput)));
  return outcome;
}

Rejection Worker::explain_silence(double timeout_s) {
  child_.kill();
  if (child_.timed_out()) return {Verdict::timeout, fmt::format("one run took over {:.3g} s", timeout_s)};
  const std::optional<Exit> exit = child_.own_exit();
  if (!exit) return {Verdict::violation, "it interfered with the worker's connection to the judge"};
  if (exit->signal == SIGKILL)
    return {Verdict::error, "the worker was killed from outside, perhaps for lack of memory"};
  if (exit->signal == 0)
    return {Verdict::crash, fmt::format("it ended the process, with status {}, instead of returning", exit->status)};
  std::string reason = "it " + to_string(*exit);
  if (const std::size_t mark = output_.rfind(kFaultMark); mark != std::string::npos) {
    reason += ": " + printable(split(output_.substr(mark + kFaultMark.size(), 200), '\n').front());
  }
  return {Verdict::crash, reason};
}

}  // namespace hone
