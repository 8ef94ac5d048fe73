#pragma once

#include "cli/session.hpp"
#include "init/draft.hpp"
#include "report/init_summary.hpp"

namespace hone {

/// Writes the draft into `out`, or else a folder of its own name. If it has a kernel and no unknowns, that is built and,
/// where there is a device for it, screened; the last note says how that went.
InitSummary write_and_try(Session& session, Draft draft, const std::string& out);

}  // namespace hone
