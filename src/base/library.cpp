#include "base/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include "base/error.hpp"

namespace hone {

Library::Library(const Strings& candidates) {
  std::string reason;
  bool present = false;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const std::string message = dlerror();
    if (!present) reason = message;
    present = present || !message.starts_with(candidate + ": cannot open shared object file");
  }
  throw MachineFault(reason);
}

void* Library::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::string Library::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void* Library::require_address(const char* name, const char* older_name) const {
  for (const char* spelling : {name, older_name}) {
    if (void* address = find(spelling)) return address;
  }
  throw MachineFault(fmt::format("{} is too old: it lacks {}", path(), name));
}

}  // namespace hone
