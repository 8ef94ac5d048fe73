// Writing parameter values into a kernel's text.
#pragma once

#include <string>

#include "kernel/params.hpp"

namespace hone {

/// The kernel's source behind its `hone::T` aliases and a `#define` for each macro that it can see, with its line numbers unchanged.
/// Where the source defines such a macro itself, the given value replaces its own.
std::string source_to_build(const Kernel& kernel, const TypeAliases& types, const Params& all_macros);

/// The same as a file to keep: it compiles without hone, and its `tune` lines hold only the chosen values.
std::string source_to_keep(const Kernel& kernel, const TypeAliases& types, const Params& params);

/// The text as its author wrote it, for someone to read and edit. Its own headers are pasted in, and the `hone:` lines that
/// it lacks follow at the end.
std::string source_to_show(const Kernel& kernel);

/// The file with its own headers pasted in, and a `#define` with the value of each param that its code uses.
std::string source_with_values(const Kernel& kernel, const Params& params);

}  // namespace hone
