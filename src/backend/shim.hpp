// What the compilers share: the code that hone adds around a kernel, and the reading of what comes out.
#pragma once

#include <string>

#include "backend/compiler.hpp"

namespace hone {

/// The function that a shared library exports for its symbol at `index`.
std::string caller_name(std::size_t index);

/// The job's source, with what exports its symbols and their signatures.
std::string source_with_shim(const BuildJob& job);

/// The binary for a successful build, with each function's signature read from the image.
Binary finished_binary(const BuildJob& job, std::string image, const std::string& log);

/// The binary for a failed build, whose `error` is the log's first.
Binary failed_binary(const std::string& log);

/// Builds a shared library with a compiler program, in the working folder. `command` names the output `kernel.so`
/// and the source `source_name`. Folders reach the compiler through its environment, where no character is special.
Binary build_library(const BuildJob& job, const Strings& command, const std::string& source_name);

/// As much of a compiler's listing as can travel with a binary.
std::string listing_from(std::string_view text);

}  // namespace hone
