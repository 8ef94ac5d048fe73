#pragma once

#include "trial/profile.hpp"

namespace hone {

/// Something that keeps a kernel from being faster.
struct Cause {
  /// Such as "bank conflicts". docs/profile.md lists them all.
  std::string name;
  /// The figures that point to it.
  std::string evidence;
  /// One thing to try.
  std::string remedy;
  /// A rough share of the time that it wastes, good only for ranking.
  double weight = 0;
};

/// From one to three causes. The first is the likely bottleneck.
std::vector<Cause> diagnose(const Profile& profile);

}  // namespace hone
