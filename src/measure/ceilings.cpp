#include "measure/ceilings.hpp"

#include <algorithm>

#include "base/embedded.hpp"

namespace hone {
namespace {

constexpr std::int64_t kMiB = 1 << 20;
constexpr int kRunsOfProbe = 5;
constexpr double kProbeTimeout = 60;

TaskRef make_probe_task() {
  Task task{.axes = {{.name = "bytes"}}};
  for (const char* text : {"out u8 y[bytes]", "in u8 x[bytes]", "i64 bytes"})
    task.arguments.push_back(parse_argument(text, {}, {}));
  return std::make_shared<Task>(std::move(task));
}

/// Far beyond the cache for a bandwidth, and room for a few results otherwise.
Shape probe_shape(const Probe& probe, const DeviceInfo& device) {
  const std::size_t bytes = std::min((device.is_gpu ? 32 : 8) * device.cache_bytes, device.memory_bytes / 16);
  return {{"bytes", probe.unit == "B" ? static_cast<std::int64_t>(bytes) / kMiB * kMiB + kMiB : kMiB}};
}

std::string bandwidth_for(const Task& task, const Shape& shape) {
  double read = 0;
  double written = 0;
  for (const Argument& tensor : task.tensors()) {
    if (tensor.is_input()) read += byte_count(tensor, task.scope_at(shape));
    if (tensor.is_output()) written += byte_count(tensor, task.scope_at(shape));
  }
  return read > 4 * written ? "read" : written > 4 * read ? "write" : "copy";
}

}  // namespace

const std::vector<Probe>& probes() {
  static const std::vector<Probe> all = {{"read", "read", {}, "B"},
                                         {"write", "write", {}, "B"},
                                         {"copy", "copy", {}, "B"},
                                         {"f32", "multiply_add", {{"REAL", "float"}}, "FLOP"},
                                         {"f64", "multiply_add", {{"REAL", "double"}}, "FLOP"},
                                         {"launch", "nothing", {}, "run"}};
  return all;
}

Ceilings::Ceilings(Site& site, const fs::path& cache)
    : site_(site), folder_(cache / "ceilings" / site.info().fingerprint), probe_task_(make_probe_task()) {
  for (const Probe& probe : probes()) {
    if (const std::optional<std::string> text = read_cache_file(folder_ / probe.name))
      rates_[probe.name] = std::stod(*text);
  }
}

double Ceilings::rate(const std::string& name) {
  if (!rates_.contains(name)) {
    const double measured = measure(*find_named(probes(), name));
    write_cache_file(folder_ / name, fmt::format("{}\n", measured));
    rates_[name] = measured;
  }
  return rates_[name];
}

void Ceilings::prefetch(const Task& task, const Shape& shape) {
  for (const auto& [name, work] : demands(task, shape)) {
    if (rates_.contains(name)) continue;
    const Probe& probe = *find_named(probes(), name);
    for (Program& program : programs_of(probe)) program.prefetch(probe_shape(probe, site_.info()));
  }
}

Limit Ceilings::limit(const Task& task, const Shape& shape) {
  Limit limit{.bytes = task.bytes_at(shape), .flops = task.flops_at(shape)};
  for (const auto& [name, work] : demands(task, shape)) {
    const double time_us = work / rate(name) * 1e6;
    if (time_us <= limit.time_us) continue;
    limit.time_us = time_us;
    limit.ceiling = name;
  }
  return limit;
}

void Ceilings::forget() { rates_.clear(); }

std::map<std::string, double> Ceilings::demands(const Task& task, const Shape& shape) const {
  std::map<std::string, double> work = {{"launch", 1}, {bandwidth_for(task, shape), task.bytes_at(shape)}};
  const auto is_narrow = [](const Argument& argument) {
    return argument.is_input() && is_floating(argument.type) && size_of(argument.type) < 4;
  };
  // Tensor cores, which have no probe, could beat the f32 rate there; a limit that can be beaten is none.
  const bool tensor_cores =
      site_.info().is_gpu && (task.roundoff > 0x1p-24 || std::ranges::any_of(task.arguments, is_narrow));
  if (task.flops && !tensor_cores) work[task.precision == "f64" ? "f64" : "f32"] = task.flops_at(shape);
  return work;
}

std::vector<Program> Ceilings::programs_of(const Probe& probe) {
  const bool is_cuda = site_.backend().languages().front() == Language::cuda;
  const std::string name =
      fmt::format("src/backend/{}/probes/{}.{}", site_.info().backend, probe.file, is_cuda ? "cu" : "cpp");
  const KernelRef kernel = pin(parse_kernel(*probe_task_, name, name, shipped(name)), probe.settings);
  // A probe's first tunable, if it has one, lists ways to try.
  std::vector<Program> programs;
  if (kernel->tunables.empty()) programs.emplace_back(probe_task_, kernel, Params(), site_.info(), site_.builders());
  for (const Tunable& tunable : kernel->tunables) {
    for (const std::string& value : tunable.values) {
      programs.emplace_back(probe_task_, kernel, Params{{tunable.name, value}}, site_.info(), site_.builders());
    }
  }
  return programs;
}

double Ceilings::measure(const Probe& probe) {
  const auto check = [&](const std::optional<Rejection>& rejection) {
    if (rejection)
      throw MachineFault(fmt::format("cannot measure the ceiling '{}': {}", probe.name, rejection->reason));
  };
  const Shape shape = probe_shape(probe, site_.info());
  Buffers buffers;
  for (const Argument& tensor : probe_task_->tensors()) {
    buffers.push_back(site_.kernel_arena().allocate(tensor.name, tensor.role, Type::u64, shape[0].value / 8));
  }
  site_.device().sweep(Fill{.to = buffers[1].elements(), .law = Fill::Law::any_bits}, buffers[1].count);

  double best = 0;
  for (Program& program : programs_of(probe)) {
    const std::variant<Call, Rejection> bound = program.call_at(shape, buffers, site_.kernel_arena());
    if (const auto* rejection = std::get_if<Rejection>(&bound)) check(*rejection);
    const std::shared_ptr<Worker> worker = site_.worker_for(program.kernel().runs_host_code());
    check(worker->prepare(std::get<Call>(bound), kProbeTimeout));
    const Scope scope = kernel_scope(*probe_task_, program.kernel(), program.params(), shape, site_.info().processors);
    for (int run = 0; run < kRunsOfProbe; ++run) {
      const Outcome outcome = site_.run(*worker, std::get<Call>(bound), Clocking::warm, kProbeTimeout);
      check(outcome.rejection);
      best = std::max(best, to_real(scope.at("WORK")) / std::max(outcome.time_us, 1e-3) * 1e6);
    }
  }
  return best;
}

}  // namespace hone
