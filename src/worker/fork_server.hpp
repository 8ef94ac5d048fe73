// Importing PyTorch takes seconds, and every Python kernel has a worker of its own. So one child of each kind, the
// fork server, does the importing and is then forked. Its offspring are this process's children like any others.
#pragma once

#include <sys/types.h>

#include <optional>

#include "backend/device.hpp"
#include "base/process.hpp"
#include "worker/protocol.hpp"

namespace hone {

/// Starts the child of `command` as a fork, with `output` for its standard output and error, and returns its id. It
/// may wait for the fork server to start. Returns nothing if the child is better started afresh, as the first of a kind is.
std::optional<pid_t> fork_from_fork_server(const ChildConfig& config, const Command& command, int output);

/// Has PyTorch imported for a GPU's workers, while the caller does something else. Its thread must outlast them.
void start_fork_server_for(const DeviceInfo& gpu);

/// The life of a fork server. It returns only in each of its offspring, which has the descriptors of a new child.
void serve_as_fork_server(Channel& channel, const ChildConfig& config);

}  // namespace hone
