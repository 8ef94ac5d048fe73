// Importing PyTorch takes seconds, and every Python kernel has a worker of its own. So one child of each kind, the
// nursery, does the importing and is then forked. Its offspring are this process's children like any others.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/process.hpp"
#include "worker/protocol.hpp"

namespace hone {

/// Starts the child of `command` as a fork, with `output` for its standard output and error, and returns its id. It
/// may wait for the nursery to start. Returns nothing if the child is better started afresh, as the first of a kind is.
std::optional<pid_t> fork_from_nursery(const Greeting& greeting, const Command& command, int output);

/// The life of a nursery. It returns only in each of its offspring, which has the descriptors of a new child.
void serve_as_nursery(Channel& channel, const Greeting& greeting);

}  // namespace hone
