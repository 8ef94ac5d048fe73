// GCC's and Clang's reports on which loops they vectorised.
#pragma once

#include "backend/profiler.hpp"

namespace hone {

/// Where GCC writes its report, which is too long for a build's log. Clang can only print it.
inline constexpr const char* kVectorisationFile = "vectorisation.txt";

/// The flags that ask the compiler for its report.
Strings vectorisation_flags(const fs::path& compiler);

/// The kernel's loops in either compiler's report, by line.
std::vector<Loop> read_vectorisation(const std::string& report);

const Profiler& cpu_profiler();

}  // namespace hone
