#pragma once

#include "report/summary.hpp"
#include "trial/profile.hpp"

namespace hone {

/// What `profile` has to say.
struct ProfileSummary {
  RunHeading heading;
  /// The kernel was only built, so a `pass` says no more than that.
  bool only_built = false;
  Result result;
  /// Nothing for a rejected kernel.
  std::optional<Profile> profile;
  bool shows_machine_code = false;
};

Json to_json(const Profile& profile);

std::string as_text(const ProfileSummary& summary);
std::string as_json(const ProfileSummary& summary);

}  // namespace hone
