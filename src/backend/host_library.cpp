#include "backend/host_library.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>

#include "backend/shim.hpp"

namespace hone {
namespace {

void* address_of(Operand& operand, void* stream) {
  if (operand.kind == Operand::Kind::stream) operand.bits = reinterpret_cast<std::uint64_t>(stream);
  if (operand.kind != Operand::Kind::structure) return &operand.bits;
  operand.bytes.resize(operand.size);
  for (Operand& member : operand.members)
    std::memcpy(&operand.bytes.at(member.place), address_of(member, stream), member.size);
  return operand.bytes.data();
}

}  // namespace

HostLibrary::HostLibrary(const Binary& binary) {
  // The descriptor is never closed: the library stays loaded, and the loader would take a later file with the same
  // number for this one.
  const int file = memfd_create("kernel.so", MFD_CLOEXEC);
  if (write(file, binary.image.data(), binary.image.size()) != std::ssize(binary.image))
    fail_with_errno("load a kernel");
  const std::string path = fmt::format("/proc/self/fd/{}", file);
  handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) {
    const std::string message = replace_all(dlerror(), path + ": ", "");
    throw KernelFailure(Verdict::build_error, "it does not load: " + message + "; is a `flags -l` line missing?");
  }
  for (std::size_t i = 0; i < binary.symbols.size(); ++i) {
    functions_.push_back(reinterpret_cast<void (*)(void**)>(find(caller_name(i).c_str())));
  }
}

void HostLibrary::call(Action& action, void* stream) const {
  functions_.at(action.symbol)(argument_pointers(action, stream).data());
}

void* HostLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

std::vector<void*> argument_pointers(Action& action, void* stream) {
  std::vector<void*> pointers;
  for (Operand& operand : action.operands) pointers.push_back(address_of(operand, stream));
  return pointers;
}

}  // namespace hone
