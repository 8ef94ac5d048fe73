#pragma once

#include <vector>

#include "backend/runner.hpp"

namespace hone {

/// A shared library that a worker has loaded.
class HostLibrary {
 public:
  /// Throws `KernelFailure` if it does not load.
  explicit HostLibrary(const Binary& binary);

  /// Calls the action's function. A `stream` operand gets `stream`.
  void call(Action& action, void* stream) const;

  /// A symbol of the library or of one that it links, or null.
  void* find(const char* symbol) const;

 private:
  void* handle_ = nullptr;
  std::vector<void (*)(void**)> functions_;
};

/// The array of pointers that a launch or a call takes.
std::vector<void*> argument_pointers(Action& action, void* stream);

}  // namespace hone
