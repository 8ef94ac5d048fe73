// The `hone:` lines that run and tune a function of the user's.
#pragma once

#include "init/signature.hpp"
#include "init/thread_map.hpp"

namespace hone {

struct KernelLines {
  Strings used;
  /// Written as comments, for the user to switch on.
  Strings offered;
};

/// `macros` are those of the file itself.
KernelLines lines_for(const Item& function, const SourceFile& outline, const Params& macros, const ThreadMap& threads,
                      const SketchedSignature& signature);

}  // namespace hone
