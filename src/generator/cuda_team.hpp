#pragma once

#include "generator/kernel_file.hpp"
#include "generator/layout.hpp"

namespace hone {

/// How the threads of include/hone/team.cuh share a row.
struct TeamPlan {
  std::string comment;
  /// The team's class.
  std::string team;
  /// It is a block or a cluster, so that no team need be left without a row.
  bool has_whole_blocks = false;
  std::string attributes;
  std::string launch;
  VectorPlan vectors;
  /// The vectors go across neighbouring rows, and not along one.
  bool has_rows_in_lanes = false;
  /// The macro or the number that is the width of a vector.
  std::string width;
  /// The elements of each read and row that a thread keeps in registers.
  Term held;
  /// The vectors that it has in flight beyond those. With none, the row must fit.
  Term unroll;
};

/// Writes the function in which a team passes over each row of a fusion.
void write_team(KernelFile& file, const Fusion& fusion, const TeamPlan& plan);

}  // namespace hone
