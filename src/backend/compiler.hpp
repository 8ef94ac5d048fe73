#pragma once

#include <string>
#include <vector>

#include "kernel/kernel.hpp"

namespace hone {

/// A parameter of a compiled function, as far as passing a value to it goes.
struct Parameter {
  /// The values are those that shim_prelude.hpp writes into binaries.
  enum class Kind : char { pointer = 'p', floating = 'f', integer = 'i', natural = 'u', boolean = 'b', other = 'o' };

  Kind kind = Kind::other;
  int size = 0;
  int alignment = 1;
  /// What a pointer points to. The size is 0 if the compiler does not tell.
  Kind pointee = Kind::other;
  int pointee_size = 0;
  /// Those of a struct that is passed in braces.
  std::vector<Parameter> members;
};

/// A function or `__constant__` variable that a kernel's steps use.
struct Symbol {
  /// As the source spells it in a job, and as the loader knows it in a binary.
  std::string name;
  bool is_function = true;
  /// In a job, the types of the values that the step passes; in a binary, those that the function takes.
  std::vector<Parameter> parameters;
  Location where;
  /// In a binary, what the compiler says of a device function, or zero. A block's threads are bounded by their
  /// registers and by the function's launch bounds.
  int registers = 0;
  int most_threads = 0;
  int shared_bytes = 0;
};

struct BuildJob {
  Language language = Language::cpp;
  /// False for the launch form.
  bool host_code = true;
  std::string source;
  /// One for each step; that of `zero` has no name.
  std::vector<Symbol> symbols;
  Flags flags;
  /// Such as `sm_90a`. The CPU's is always its own.
  std::string architecture;
  /// Asks the compiler to say what it made of the source, in the binary's `log` and `listing`. The code is the same.
  bool explain = false;
  /// See `python_job`.
  std::string rehearsals;
};

struct Binary {
  /// A shared library or a cubin. Empty if the build failed.
  std::string image;
  bool host_code = true;
  std::vector<Symbol> symbols;
  /// Why the build failed, in one line.
  std::string error;
  std::string log;
  /// For the back end's `Profiler` to read, if the job had `explain`.
  std::string listing;
  std::string machine_code;
};

/// Runs in a builder process, whose working folder is its to fill.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// Throws `MachineFault` if a tool is missing or broken. The source's faults go into the binary's `error`.
  virtual Binary build(const BuildJob& job) = 0;
};

}  // namespace hone
