#include "backend/profiler.hpp"

#include "backend/backend.hpp"

namespace hone {

DeviceInfo find_typical_device(const std::string& architecture) {
  Strings known;
  for (const Backend* backend : backends()) {
    const Profiler* profiler = backend->profiler();
    if (profiler == nullptr) continue;
    if (const std::optional<DeviceInfo> device = profiler->typical_device(architecture)) return *device;
    append(known, profiler->architectures());
  }
  if (known.empty()) throw MachineFault("--arch needs the CUDA back end, and this hone was built without it");
  throw BadInput({"--arch"}, "unknown architecture '{}'; use one of {}", printable(architecture), join(known));
}

}  // namespace hone
