#include "backend/backend.hpp"

#include "backend/cpu/cpu.hpp"
#include "backend/cuda/cuda.hpp"
#include "backend/opencl/opencl.hpp"
#include "base/host.hpp"
#include "source/python_source.hpp"

namespace hone {

const std::vector<const Backend*>& backends() {
  static const std::vector<const Backend*> all = {&cuda_backend(), &cpu_backend(), &opencl_backend()};
  return all;
}

const Backend& backend_named(const std::string& name) {
  for (const Backend* backend : backends()) {
    if (backend->name() == name) return *backend;
  }
  throw BadInput({"--device"}, "unknown device '{}'; use cpu, cuda[:N] or opencl[:N]", printable(name));
}

const Backend* backend_for(Language language) {
  for (const Backend* backend : backends()) {
    if (contains(backend->languages(), language)) return backend;
  }
  return nullptr;
}

bool runs_on(const Kernel& kernel, const std::string& backend) {
  if (kernel.language != Language::python) return backend_for(kernel.language)->name() == backend;
  const std::string source = kernel.with_modules();
  const bool uses_triton = imports(source, "triton");
  if (backend == "cpu") return !uses_triton || !environment("TRITON_INTERPRET").empty();
  return backend == "cuda" && (uses_triton || imports(source, "torch") || !imports(source, "numpy"));
}

const Backend& best_backend_for(const Kernel& kernel) {
  std::vector<const Backend*> able = backends();
  std::erase_if(able, [&](const Backend* backend) { return !runs_on(kernel, backend->name()); });
  if (able.size() == 1) return *able.front();
  for (const Backend* backend : able) {
    try {
      backend->find_devices();
      return *backend;
    } catch (const MachineFault&) {
      // The next may have one.
    }
  }
  return *able.front();
}

DeviceInfo find_device(const std::string& id) {
  const Strings parts = split(id, ':');
  const std::string index = parts.size() > 1 ? parts[1] : "0";
  if (parts.size() > 2 || index.empty() || index.find_first_not_of("0123456789") != std::string::npos) {
    throw BadInput({"--device"}, "unknown device '{}'; use cpu, cuda[:N] or opencl[:N]", printable(id));
  }
  Strings found;
  for (const DeviceInfo& device : backend_named(parts[0]).find_devices()) {
    if (std::to_string(found.size()) == index) return device;
    found.push_back(device.id);
  }
  throw MachineFault(fmt::format("there is no device {}; this machine has {}", id, join(found)));
}

}  // namespace hone
