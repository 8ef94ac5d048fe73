#include "backend/backend.hpp"

#include "backend/cpu/cpu.hpp"
#include "backend/cuda/cuda.hpp"
#include "backend/opencl/opencl.hpp"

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
