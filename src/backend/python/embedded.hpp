// A Python interpreter inside a confined child. It needs no Python at build time: the calls are all of the stable ABI.
#pragma once

#include <memory>
#include <string>

namespace hone {

/// An owned reference. The thread that started the interpreter holds its lock for good, so Python's other threads
/// run only during a call.
class PythonObject {
 public:
  /// Starts the interpreter that the environment names, unless it runs, and imports one of hone's modules.
  /// Throws `MachineFault`.
  static PythonObject start(const char* module);

  static PythonObject of_bytes(std::string_view bytes);

  /// Here and below, a Python exception is thrown as the `KernelFailure` that `session.explain` makes of it.
  PythonObject attribute(const char* name) const;
  PythonObject operator()() const;
  PythonObject operator()(std::string_view argument) const;

  /// Runs no Python code.
  std::string bytes() const;

  PythonObject() = default;

 private:
  explicit PythonObject(void* reference);

  std::shared_ptr<void> reference_;
};

}  // namespace hone
