#include "cli/selection.hpp"

#include <algorithm>
#include <future>

#include "backend/bind.hpp"
#include "backend/profiler.hpp"
#include "base/random.hpp"
#include "evaluator/choices.hpp"
#include "init/problems.hpp"
#include "kernel/directive.hpp"
#include "report/table.hpp"
#include "task/catalog.hpp"
#include "task/task_formula.hpp"
#include "task/withheld.hpp"
#include "worker/confine.hpp"
#include "worker/fork_server.hpp"

namespace hone {
namespace {

Params parse_settings(const Strings& texts) {
  Params settings;
  for (const std::string& text : split(join(texts, ","), ',')) {
    const Strings sides = split(text, '=');
    if (sides.size() != 2 || !is_macro_value(trim(sides[1])))
      throw BadInput({"--set"}, "'{}' is not MACRO=VALUE, as in BLOCK=128", printable(text));
    // The last one wins.
    settings.insert(settings.begin(), {std::string(trim(sides[0])), std::string(trim(sides[1]))});
  }
  return settings;
}

/// The driver and PyTorch each take seconds to start.
void prepare_gpu_for_pytorch(const Session& session) {
  const Options& options = session.options;
  if (session.has_workers() || !options.architecture.empty()) return;
  try {
    const DeviceInfo device = find_device(options.device.empty() ? "cuda" : options.device);
    if (device.backend == "cuda") start_fork_server_for(device);
  } catch (const std::runtime_error&) {
    // The choice of the device reports it.
  }
}

}  // namespace

TaskRef named_task(Session& session) {
  const Options& options = session.options;
  if (std::error_code ignored; ending_of(options.task) != ".py" || !fs::is_regular_file(options.task, ignored))
    return load_task(find_task_file(options.task, session.home.cache()), options.types);
  session.check_confinement();
  for (const std::string& protection : missing_protections()) warn("this system lacks " + protection);
  session.progress.show(fmt::format("reading {}", printable(options.task)));
  std::future<fs::path> imported = std::async(std::launch::async, imported_task, BenchmarkProblem{options.task},
                                              session.evaluator_settings({}).access, session.home.cache());
  prepare_gpu_for_pytorch(session);
  return load_task(imported.get(), options.types);
}

Selection::Selection(Session& session, bool is_search)
    : task(named_task(session)),
      seed(session.options.seed.value_or(fresh_seed())),
      session_(session),
      options_(session.options) {
  session.check_confinement();
  for (const std::string& name : options_.kernels) {
    const KernelRef kernel = find_kernel(*task, name);
    kernels.push_back(options_.untrusted ? refuse_outside_headers(*task, kernel, options_.allow_read) : kernel);
  }
  for (const std::string& text : options_.shapes)
    shapes_.push_back(task->checked_shape(parse_shape(text, {"--shape"}), {"--shape"}));
  if (!options_.device.empty() || !options_.architecture.empty()) {
    const DeviceInfo device =
        options_.device.empty() ? find_typical_device(options_.architecture) : session.find_device(options_.device);
    devices_[device.backend] = device;
  }
  if (options_.from_scratch && !kernels.empty())
    throw BadInput({"--from-scratch"}, "it starts from no kernel; name none, or leave the flag out");
  const bool generates = is_search && wants_generated();
  if (kernels.empty() && !options_.from_scratch) choose_own_kernels(generates);
  for (const Backend* backend : backends()) {
    if (kernels.empty() && try_backend(*backend) != nullptr) break;
  }
  find_devices_for_kernels();
  if (devices_.empty() && absences_.empty()) try_backend(backend_named("cpu"));
  if (devices_.empty()) fail_for_lack_of_device();
  if (generates) add_generated();
  if (!options_.settings.empty()) pin_all(kernels, parse_settings(options_.settings), {"--set"});
}

void Selection::fail_for_lack_of_device() const {
  const auto& [backend, reason] = *absences_.begin();
  throw MachineFault(fmt::format("{} {}{}", kernels.empty() ? "a kernel" : printable(kernels.front()->name),
                                 lack_of(backend, reason),
                                 backend != "cuda"               ? ""
                                 : options_.command == "profile" ? "; `--arch sm_90` profiles its build without one"
                                 : options_.command == "export"  ? "; `--arch sm_90` exports it without one"
                                                                 : ""));
}

/// Unless they are asked for, a task that has other kernels does without them if its formula is missing or wrong.
bool Selection::wants_generated() {
  if (options_.generate && options_.no_generate)
    throw BadInput({"--generate"}, "it excludes --no-generate; leave one out");
  if (options_.generate) return true;
  if (options_.no_generate || options_.from_scratch || !kernels.empty()) return false;
  for (const std::string& note : notes_of_import(task->where.file)) {
    if (task->formula_file.empty() && note.find("formula") != std::string::npos) warnings.push_back(note);
  }
  if (task->formula_file.empty() || (!devices_.empty() && !can_generate_for(backend_named(devices_.begin()->first))))
    return false;
  try {
    formula_of(*task);
    return true;
  } catch (const BadInput& error) {
    warnings.push_back(fmt::format("no kernels are generated: {}", error.what()));
    return false;
  }
}

void Selection::add_generated() {
  const DeviceInfo& device = first_device();
  generated = generate_rivals(request_on(device), device);
  append(kernels, load_generated(*task, generated, session_.home.cache()));
}

const DeviceInfo* Selection::try_backend(const Backend& backend) {
  const std::string name = backend.name();
  if (options_.device.empty() && !devices_.contains(name) && !absences_.contains(name)) {
    try {
      devices_[name] = session_.find_device(name);
    } catch (const MachineFault& fault) {
      absences_[name] = fault.what();
    }
  }
  return devices_.contains(name) ? &devices_[name] : nullptr;
}

/// Python goes where the other kernels go, if it can, so that they are timed side by side.
void Selection::find_devices_for_kernels() {
  for (const KernelRef& kernel : kernels) {
    if (const Backend* backend = backend_for(kernel->language)) try_backend(*backend);
  }
  for (const KernelRef& kernel : kernels) {
    for (const Backend* backend : backends()) {
      const bool is_placed =
          std::ranges::any_of(devices_, [&](const auto& found) { return runs_on(*kernel, found.first); });
      if (!is_placed && runs_on(*kernel, backend->name())) try_backend(*backend);
    }
  }
}

void Selection::choose_own_kernels(bool generates) {
  const std::vector<KernelRef> own = own_kernels(*task);
  // A Python reference runs almost anywhere, so it does not choose the device while another kernel can.
  std::vector<const Backend*> in_order = backends();
  std::stable_partition(in_order.begin(), in_order.end(), [&](const Backend* backend) {
    const auto is_native = [&](const KernelRef& kernel) { return backend_for(kernel->language) == backend; };
    return std::ranges::any_of(own, is_native) || (generates && can_generate_for(*backend));
  });
  for (const Backend* backend : in_order) {
    std::ranges::copy_if(own, std::back_inserter(kernels),
                         [&](const KernelRef& kernel) { return runs_on(*kernel, backend->name()); });
    if (const DeviceInfo* device =
            kernels.empty() && !(generates && can_generate_for(*backend)) ? nullptr : try_backend(*backend)) {
      const auto is_unfit = [&](const KernelRef& kernel) { return !incompatibility(*kernel, *device).empty(); };
      if (!std::ranges::all_of(kernels, is_unfit)) std::erase_if(kernels, is_unfit);
      return;
    }
    kernels.clear();
  }
  if (options_.rewrites() && (own.empty() || !options_.device.empty())) {
    kernels.assign(own.begin(), own.begin() + (own.empty() ? 0 : 1));  // to be ported
    return;
  }
  if (own.empty() || !options_.device.empty()) {
    throw BadInput(task->where, "the task's folder has no kernel{}; name one after the task{}",
                   options_.device.empty() ? "" : " for " + options_.device,
                   task->formula_file.empty() ? "" : ", or have `hone generate` write some");
  }
  kernels = own;  // the constructor explains why none can run
}

const DeviceInfo& Selection::first_device() const {
  return kernels.empty() ? devices_.begin()->second : device_for(*kernels.front());
}

const DeviceInfo& Selection::device_for(const Kernel& kernel) const {
  for (const Backend* backend : backends()) {
    if (devices_.contains(backend->name()) && runs_on(kernel, backend->name())) return devices_.at(backend->name());
  }
  return devices_.begin()->second;
}

Request Selection::request_on(const DeviceInfo& device) const {
  return {.task = task,
          .targets = targets_for(*task, device, shapes_, {"--shape"}),
          .seed = seed,
          .warm = options_.warm,
          .energy = options_.energy,
          .sanitize = options_.sanitize,
          .own_kernels_only = options_.own_kernels_only,
          .timeout_s = options_.timeout_s};
}

std::vector<KernelRef> Selection::baselines_on(const DeviceInfo& device) const {
  std::vector<KernelRef> baselines = baselines_for(*task, device);
  if (options_.torch_compile)
    append(baselines, pytorch_baselines(*task, request_on(device).targets, session_.home.cache()));
  return baselines;
}

void Selection::annotate(Result& result) const {
  for (const auto& [backend, reason] : absences_) {
    const bool needs_it = std::ranges::any_of(kernels, [&, &name = backend](const KernelRef& kernel) {
      return kernel->name == result.kernel && runs_on(*kernel, name);
    });
    if (needs_it && result.verdict == Verdict::unsupported) result.reason = "it " + lack_of(backend, reason);
  }
  // A rewrite has no file that a command could name.
  const auto is_its_kernel = [&](const KernelRef& kernel) { return kernel->name == result.kernel; };
  if (!options_.rewrites() || std::ranges::any_of(kernels, is_its_kernel)) add_repeat_command(result, options_);
}

void add_repeat_command(Result& result, const Options& options) {
  if (!result.failure) return;
  Strings command = {"hone",       options.command == "check" ? "check" : "bench",
                     options.task, result.kernel,
                     "--seed",     std::to_string(result.failure->seed)};
  if (!result.failure->axes.empty()) append(command, {"--shape", to_string(result.failure->axes)});
  for (const Param& param : result.params) append(command, {"--set", to_string(Params{param})});
  for (const std::string& type : options.types) append(command, {"--type", type});
  for (const std::string& path : options.allow_read) append(command, {"--allow-read", path});
  if (options.own_kernels_only) command.emplace_back("--own-kernels-only");
  if (!options.device.empty()) append(command, {"--device", options.device});
  if (!options.remotes.empty()) append(command, {"--remote", options.remotes.front()});
  if (options.remotes.empty() && options.slurm) append(command, {"--slurm", *options.slurm});
  if (result.verdict == Verdict::timeout) append(command, {"--timeout", fmt::format("{}", options.timeout_s)});
  std::ranges::transform(command, command.begin(), shell_word);
  if (result.kernel.starts_with(kGeneratedFolder) && !contains(options.kernels, result.kernel)) {
    Strings first = {"hone", "generate", options.task, "--device", result.device};
    for (const std::string& shape : options.shapes) append(first, {"--shape", shape});
    for (const std::string& type : options.types) append(first, {"--type", type});
    std::ranges::transform(first, first.begin(), shell_word);
    command.insert(command.begin(), join(first, " ") + " &&");
  }
  result.failure->command = printable(join(command, " "));
}

int exit_status_for(const std::vector<Result>& results) {
  if (std::ranges::any_of(results, [](const Result& result) { return result.verdict == Verdict::error; })) return 3;
  return std::ranges::all_of(results, &Result::passed) ? 0 : 1;
}

}  // namespace hone
