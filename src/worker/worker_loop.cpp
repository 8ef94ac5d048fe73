#include "worker/worker_loop.hpp"

#include <algorithm>
#include <csignal>
#include <map>

namespace hone {
namespace {

/// The buffers of the current request, where the signal handler finds them.
std::vector<Placed> placed_buffers;

void explain_fault(int signal, siginfo_t* info, void* /*context*/) {
  const auto* address = static_cast<const std::byte*>(info->si_addr);
  const auto distance = [&](const Placed& buffer) {
    return std::max({buffer.start - address, address - (buffer.start + buffer.size - 1), std::ptrdiff_t{0}});
  };
  const auto nearest = std::ranges::min_element(placed_buffers, {}, distance);
  if (nearest != placed_buffers.end() && distance(*nearest) <= std::ptrdiff_t{Runner::kGuardBytes}) {
    const char* name = nearest->name.c_str();
    if (distance(*nearest) == 0) {
      dprintf(STDERR_FILENO, "%sit writes to the input '%s'\n", kFaultMark.data(), name);
    } else {
      dprintf(STDERR_FILENO, "%sit reads or writes %s of '%s'\n", kFaultMark.data(),
              address < nearest->start ? "before the start" : "past the end", name);
    }
  }
  raise(signal);
}

void find_addresses(Operand& operand, std::size_t repeat) {
  for (Operand& member : operand.members) find_addresses(member, repeat);
  if (operand.kind != Operand::Kind::buffer) return;
  const Placed& buffer = placed_buffers.at(operand.bits);
  operand.bits = same_bits<Bits>(buffer.start + repeat * buffer.stride + operand.offset);
}

class WorkerLoop {
 public:
  WorkerLoop(Runner& runner, const PythonHost* python, bool exact_buffers)
      : runner_(runner), python_(python), exact_buffers_(exact_buffers) {}

  Reply handle(const WorkRequest& request, const std::vector<Descriptor>& descriptors) {
    try {
      if (request.starts_deferred) runner_.start_deferred();
      prepare(request, descriptors);
      if (request.actions.empty()) return {};
      const double time_us = run(request);
      return {.time_us = time_us, .traces = modules_.at(request.module)->traces()};
    } catch (const KernelFailure& failure) {
      return {.verdict = failure.verdict, .reason = failure.what(), .fatal = failure.fatal};
    } catch (const MachineFault& fault) {
      return {.verdict = Verdict::error, .reason = fault.what(), .fatal = true};
    } catch (const std::exception& thrown) {
      return {
          .verdict = Verdict::crash, .reason = fmt::format("it threw an exception: {}", thrown.what()), .fatal = true};
    }
  }

 private:
  struct Mapping {
    std::unique_ptr<Block> block;
    bool writable = false;
  };

  void prepare(const WorkRequest& request, const std::vector<Descriptor>& descriptors) {
    // A `setup` has no regions, and must not meet those of an earlier run.
    if (python_ == nullptr) place({});
    for (const std::uint64_t id : request.forget) {
      shares_.erase(id);
      modules_.erase(id);
    }
    for (const auto& [id, module] : modules_) {
      if (request.frees_caches) module->free_caches();
    }
    if (descriptors.size() != request.map.size()) throw MachineFault("too many open files; raise `ulimit -n`");
    for (std::size_t i = 0; i < request.map.size(); ++i) {
      const Share& share = request.map[i];
      shares_[share.id] = {runner_.map(descriptors[i], share.size, share.writable), share.writable};
    }
    if (request.load)
      modules_[request.module] =
          python_ != nullptr ? python_->load(*request.load, runner_) : runner_.load(*request.load);
    if (!request.regions.empty()) place(request.regions);
    const bool is_bound = python_ != nullptr && request.signature.empty();
    const std::uint64_t stream = request.delays_inputs && !is_bound ? runner_.delay_inputs(placed_buffers) : 0;
    if (!request.signature.empty())
      modules_.at(request.module)->bind(request.signature, placed_buffers, request.repeats, stream);
  }

  void place(const std::vector<Region>& regions) {
    copies_.clear();
    placed_buffers.clear();
    for (const Region& region : regions) {
      const auto& [block, writable] = shares_.at(region.share);
      std::byte* start = block->address + region.offset;
      if (exact_buffers_) start = copies_.emplace_back(runner_.exact_copy(start, region.size))->address;
      placed_buffers.push_back(
          {region.name, start, region.size, writable, exact_buffers_ ? nullptr : block.get(), region.stride});
    }
  }

  double run(const WorkRequest& request) {
    std::vector<Action> actions;
    for (std::size_t repeat = 0; repeat < request.repeats; ++repeat) {
      for (const Action& action : request.actions) {
        for (Operand& operand : actions.emplace_back(action).operands) find_addresses(operand, repeat);
      }
    }
    runner_.copy_in(placed_buffers);
    const double time_us = modules_.at(request.module)->run(actions, request.clocking);
    runner_.copy_out(placed_buffers);
    return time_us;
  }

  Runner& runner_;
  const PythonHost* python_;
  bool exact_buffers_;
  std::vector<std::unique_ptr<Block>> copies_;
  std::map<std::uint64_t, Mapping> shares_;
  std::map<std::uint64_t, std::unique_ptr<Module>> modules_;
};

}  // namespace

void serve_requests(Channel& channel, Runner& runner, const PythonHost* python, bool exact_buffers) {
  struct sigaction on_fault {};
  on_fault.sa_sigaction = explain_fault;
  on_fault.sa_flags = SA_SIGINFO | SA_RESETHAND;
  sigaction(SIGSEGV, &on_fault, nullptr);

  WorkerLoop loop(runner, python, exact_buffers);
  while (const std::optional<Packet> packet = channel.receive()) {
    channel.send(pack(loop.handle(unpack<WorkRequest>(*packet).value(), packet->descriptors)));
  }
}

}  // namespace hone
