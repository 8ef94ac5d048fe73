#pragma once

#include "cli/session.hpp"

namespace hone {

/// Builds a kernel of a task that `hone init` has written, and screens it if this machine has its device. Returns a note
/// on how that went. The store keeps nothing of it.
std::string try_draft(Session& session, const fs::path& folder, const std::string& kernel_file);

}  // namespace hone
