#pragma once

#include "trial/profile.hpp"

namespace hone {

/// The profile and its diagnosis, without the time, in words that serve a terminal and a prompt alike.
std::string profile_text(const Profile& profile);

/// The machine code of each launch's hot loop, beside the lines of the source.
std::string hot_loops_text(const Profile& profile);

/// How often each operation occurs, whatever its modifiers.
std::map<std::string, int> instruction_mix(const std::vector<MachineInstruction>& loop);

}  // namespace hone
