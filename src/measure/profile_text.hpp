#pragma once

#include "trial/profile.hpp"

namespace hone {

/// The profile and its diagnosis, without the time, in words that serve a terminal and a prompt alike.
std::string profile_text(const Profile& profile);

}  // namespace hone
