// How a kernel's threads find their work. Only plain idioms are understood, and all else is left unknown.
#pragma once

#include <optional>

#include "init/source_file.hpp"

namespace hone {

/// One dimension of a launch in which each thread has one index, or a few in a row.
struct Spread {
  /// How many indices there are.
  std::string count;
  /// The macro that gives the block's size, or "" if any size will do.
  std::string block;
  /// How many each thread takes, or "" for one.
  std::string each;
};

class ThreadMap {
 public:
  /// `sizes` are the names that may bound an index: the integer parameters and macros.
  ThreadMap(const Item& function, Strings sizes);

  /// From x on. Nothing if the grid is not plain, or if threads cooperate in blocks whose size has no name.
  std::vector<Spread> spreads() const;

  /// Whether it has one index of blocks, whose threads only share loops that step by the block's size.
  bool suits_any_block() const;

  /// How many indices have a known bound, which hints at how the work grows with the sizes.
  std::size_t bounded_indices() const;

 private:
  bool cooperates() const;

  /// The factors of the one bound that a variable is compared with, or nothing.
  Strings sizes_above(const std::string& variable) const;

  std::optional<Spread> spread_along(std::size_t dimension) const;

  /// Without casts to integers.
  Strings body_;
  Strings sizes_;
};

}  // namespace hone
