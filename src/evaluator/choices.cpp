#include "evaluator/choices.hpp"

#include <algorithm>

#include "backend/bind.hpp"
#include "base/embedded.hpp"
#include "base/hash.hpp"
#include "task/catalog.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

KernelRef load_from_cache(const Task& task, const std::string& name, const std::string& source, const fs::path& cache) {
  const fs::path path = cache / "generated" / hash_of({source}).substr(0, 16) / fs::path(name).filename();
  write_file(path, source);
  return parse_kernel(task, name, path, source);
}

}  // namespace

std::string lack_of(const std::string& backend, const std::string& reason) {
  const char* article = contains(std::string_view("aeiou"), backend.front()) ? "an" : "a";
  return fmt::format("needs {} {} device, and there is none: {}", article, backend, reason);
}

std::vector<Target> targets_for(const Task& task, const DeviceInfo& device, const std::vector<Shape>& shapes,
                                const Location& where) {
  std::vector<Target> targets;
  for (const Shape& shape : shapes) targets.push_back({.shape = task.checked_shape(shape, where), .where = where});
  if (!targets.empty()) return targets;
  const std::string kind = device.is_gpu ? "gpu" : "cpu";
  std::ranges::copy_if(task.targets, std::back_inserter(targets),
                       [&](const Target& target) { return target.on.empty() || target.on == kind; });
  if (targets.empty())
    throw BadInput(task.where, "the task has no shape for a {}; add one under [[shapes]], or pass {}", kind,
                   where.file);
  return targets;
}

std::vector<KernelRef> baselines_for(const Task& task, const DeviceInfo& device) {
  std::vector<KernelRef> baselines = baseline_kernels(task);
  std::erase_if(baselines, [&](const KernelRef& kernel) { return !incompatibility(*kernel, device).empty(); });
  return baselines;
}

std::vector<KernelRef> pytorch_baselines(const Task& task, const std::vector<Target>& targets, const fs::path& cache) {
  if (!task.kernel_reference || task.kernel_reference->runtime(false) != Runtime::pytorch) return {};
  Strings shapes;
  for (const Target& target : targets) {
    Strings sizes = {"1"};
    for (const Size& size : target.shape) sizes.push_back(fmt::format("{} == {}", size.name, size.value));
    shapes.push_back(join(sizes, " && "));
  }
  const std::string eager = fmt::format("{}\n# hone: require {}\n", task.kernel_reference->text, join(shapes, " || "));
  const std::string compiled = eager + std::string(shipped("src/evaluator/compiled_baseline.txt"));
  return {load_from_cache(task, "eager.py", eager, cache), load_from_cache(task, "torch_compile.py", compiled, cache)};
}

bool can_generate_for(const Backend& backend) {
  return contains(std::vector{Language::cuda, Language::cpp}, backend.languages().front());
}

std::vector<GeneratedKernel> generate_for(const Task& task, const DeviceInfo& device,
                                          const std::vector<Target>& targets) {
  const Backend& backend = backend_named(device.backend);
  if (!can_generate_for(backend))
    throw BadInput({"--device"}, "hone generates kernels for cuda and cpu, and not for {}", device.id);
  const Shape& shape = std::ranges::max_element(targets, {}, &Target::weight)->shape;
  // Another machine may lack what this one has.
  const std::string library = device.host.empty() ? backend.vendor_library() : "";
  return generate_kernels(task, {backend.languages().front(), device.architecture, device.processors, shape, library});
}

std::vector<GeneratedKernel> generate_rivals(const Request& request, const DeviceInfo& device) {
  std::vector<GeneratedKernel> kernels = generate_for(*request.task, device, request.targets);
  const auto calls_library = [](const KernelRef& baseline) { return !baseline->flags.libraries.empty(); };
  if (request.own_kernels_only || std::ranges::any_of(baselines_for(*request.task, device), calls_library))
    std::erase_if(kernels, [](const GeneratedKernel& kernel) { return !kernel.vendor_library.empty(); });
  return kernels;
}

std::vector<KernelRef> load_generated(const Task& task, const std::vector<GeneratedKernel>& kernels,
                                      const fs::path& cache) {
  std::vector<KernelRef> loaded;
  for (const GeneratedKernel& kernel : kernels)
    loaded.push_back(load_from_cache(task, kGeneratedFolder + kernel.file, kernel.source, cache));
  return loaded;
}

void pin_all(std::vector<KernelRef>& kernels, const Params& settings, const Location& where) {
  Strings tuned;
  bool all_read = true;
  for (KernelRef& kernel : kernels) {
    for (const Tunable& tunable : kernel->tunables) add_once(tuned, tunable.name);
    all_read = all_read && kernel->problem.empty();
    kernel = pin(kernel, settings);
  }
  for (const Param& setting : settings) {
    if (all_read && !contains(tuned, setting.name)) {
      throw BadInput(where, "no kernel has a `tune` line for '{}'{}", printable(setting.name),
                     suggestion(setting.name, tuned));
    }
  }
}

void require_confinement() {
  if (missing_protections().empty()) return;
  throw MachineFault(fmt::format("this system lacks {}; to run untrusted kernels all the same, add --unconfined",
                                 join(missing_protections(), "; and ")));
}

}  // namespace hone
