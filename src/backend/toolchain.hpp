// The options with which compiler programs build a kernel. Exported code is built with the same.
#pragma once

#include "kernel/kernel.hpp"

namespace hone {

/// The C or C++ compiler that `CC` or `CXX` names, else the system's. Without one, the second throws `MachineFault`.
std::optional<fs::path> find_compiler(Language language);
fs::path require_compiler(Language language);

/// Whether a flag of a CUDA kernel's `flags` line is for the host's compiler.
bool is_host_flag(const std::string& flag);

/// For compiling position-independent code. Linking adds its own.
Strings cpu_options(Language language, const Flags& flags);
Strings nvcc_options(const std::string& architecture, const Flags& flags);

}  // namespace hone
