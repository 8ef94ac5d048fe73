// What the files of the OpenCL back end offer each other.
#pragma once

#include "backend/runner.hpp"

namespace hone {

std::unique_ptr<Compiler> open_opencl_compiler(int index);
std::unique_ptr<Runner> open_opencl_runner(int index, bool will_time);

/// What a `Binary`'s image holds. The source is for Oclgrind, which cannot run another driver's binary.
struct OpenClImage {
  std::string options;
  std::string source;
  std::string binary;

  static OpenClImage parse(const std::string& bytes) {
    const std::size_t first = bytes.find('\0');
    const std::size_t second = bytes.find('\0', first + 1);
    return {bytes.substr(0, first), bytes.substr(first + 1, second - first - 1), bytes.substr(second + 1)};
  }

  std::string bytes() const { return options + '\0' + source + '\0' + binary; }
};

}  // namespace hone
