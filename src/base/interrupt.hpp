#pragma once

namespace hone {

/// Turns SIGINT, SIGTERM and SIGHUP into a request to stop, which every wait for a child process heeds.
/// A second signal ends the process at once.
void catch_interrupts();

/// Throws `Interrupted` if a stop was requested.
void heed_interrupt();

}  // namespace hone
