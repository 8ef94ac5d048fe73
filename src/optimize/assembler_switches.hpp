// The last step of a search on a GPU: the fastest trials again, with other switches of the assembler.
#pragma once

#include "optimize/search.hpp"

namespace hone {

/// Ranks each variant that is clearly faster than its trial. Its kernel has a `tune` line for the switch, and a `flags`
/// line that uses it. That kernel's name starts with the macro's. A switch that the kernel sets itself is left alone.
void try_assembler_switches(Evaluator& evaluator, Request request, SearchOutcome& outcome,
                            const OnProgress& on_progress);

}  // namespace hone
