#pragma once

#include "base/text.hpp"

namespace hone {

struct DiffLine {
  /// A gap stands for lines that both texts have, far from any change.
  enum class Kind { kept, added, removed, gap };

  Kind kind = Kind::kept;
  std::string text;
};

/// All lines of both, with the fewest changes that turn one into the other. Texts that differ over thousands of lines
/// get a longer answer, but a right one.
std::vector<DiffLine> align_lines(const Strings& before, const Strings& after);

/// The same, with only three lines around each change.
std::vector<DiffLine> diff_lines(const std::string& before, const std::string& after);

/// What `git apply` takes to turn the file at `path` from one into the other, byte for byte; or "" if they are equal.
std::string unified_diff(const std::string& path, const std::string& before, const std::string& after);

}  // namespace hone
