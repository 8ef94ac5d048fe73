#include "backend/python/host.hpp"

#include <sys/wait.h>

#include <nlohmann/json.hpp>

namespace hone {
namespace {

/// A worker may start compilers, but a process that is still there after the call could be doing its work.
void require_no_children() {
  pid_t ended = 0;
  while ((ended = waitpid(-1, nullptr, WNOHANG)) > 0) {
  }
  if (ended == 0) throw KernelFailure(Verdict::violation, "it leaves another process running when it returns", true);
}

/// Once it is bound, all its Python code runs under the clock: the interpreter's lock is held between runs.
class PythonModule : public Module {
 public:
  PythonModule(PythonObject kernel, Runner& runner) : kernel_(std::move(kernel)), runner_(runner) {}

  void bind(const std::string& signature, const std::vector<Placed>& buffers, std::size_t repeats,
            std::uint64_t stream) override {
    buffers_ = buffers;
    nlohmann::ordered_json described = nlohmann::ordered_json::parse(signature);
    described["stream"] = stream;
    calls_.clear();
    for (std::size_t repeat = 0; repeat < repeats; ++repeat) {
      for (const Placed& buffer : buffers)
        described["addresses"][buffer.name] = same_bits<std::uint64_t>(buffer.start + repeat * buffer.stride);
      calls_.push_back({kernel_.attribute("bind")(described.dump())});
    }
  }

  double run(std::vector<Action>& actions, Clocking clocking) override {
    const auto work = [&] {
      for (std::size_t repeat = 0; repeat < actions.size(); ++repeat) {
        BoundCall& call = calls_[repeat % calls_.size()];
        call.answer = call.run();
      }
    };
    const double time_us = runner_.clock(work, clocking, traces_);
    require_no_children();
    return time_us;
  }

  Traces traces() override {
    Traces traces = std::exchange(traces_, {});
    for (std::size_t repeat = 0; repeat < calls_.size(); ++repeat) {
      const nlohmann::json answer = nlohmann::json::parse(calls_[repeat].answer.bytes());
      append(traces.ran, answer.at("ran").get<Strings>());
      for (std::size_t place = 0; place < buffers_.size(); ++place) {
        Placed buffer = buffers_[place];
        buffer.start += repeat * buffer.stride;
        const auto address = answer.at("returned").value<std::uint64_t>(buffer.name, 0);
        if (const std::optional<Remote> from = address != 0 ? runner_.deliver(buffer, address) : std::nullopt)
          traces.returned.push_back({place, repeat, *from});
      }
    }
    return traces;
  }

  void free_caches() override {
    calls_.clear();
    kernel_.attribute("free_caches")();
  }

 private:
  struct BoundCall {
    PythonObject run;
    PythonObject answer;
  };

  PythonObject kernel_;
  Runner& runner_;
  std::vector<Placed> buffers_;
  /// One for each repeat that has arrays of its own.
  std::vector<BoundCall> calls_;
  Traces traces_;
};

}  // namespace

PythonHost::PythonHost(Runtime runtime, std::optional<int> gpu) : session_(PythonObject::start("hone_worker.session")) {
  try {
    const nlohmann::json settings = {{"pytorch", runtime == Runtime::pytorch}, {"gpu", gpu.value_or(-1)}};
    session_.attribute("start")(settings.dump());
  } catch (const KernelFailure& failure) {
    throw MachineFault(failure.what());
  }
}

Binary PythonHost::build(const BuildJob& job) const {
  try {
    return {.image = session_.attribute("build")(job.source + '\0' + job.rehearsals).bytes()};
  } catch (const KernelFailure& failure) {
    return {.error = failure.what()};
  }
}

std::unique_ptr<Module> PythonHost::load(const Binary& binary, Runner& runner) const {
  return std::make_unique<PythonModule>(session_.attribute("load")(binary.image), runner);
}

PythonForkServer::PythonForkServer(bool builds, bool uses_gpu)
    : fork_server_(PythonObject::start("hone_worker.fork_server")) {
  try {
    fork_server_.attribute("preload")(nlohmann::json{{"builds", builds}, {"gpu", uses_gpu}}.dump());
  } catch (const KernelFailure& failure) {
    throw MachineFault(failure.what());
  }
}

std::string PythonForkServer::fork_child(const std::string& folder) const {
  return fork_server_.attribute("fork_child")(folder).bytes();
}

}  // namespace hone
