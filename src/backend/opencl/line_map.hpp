#pragma once

#include <string>
#include <vector>

#include "base/error.hpp"

namespace hone {

/// Does the work of a source's `#line` markers, which drivers heed in different ways or not at all.
class LineMap {
 public:
  explicit LineMap(const std::string& source);

  /// The source with its markers blanked, for the driver.
  const std::string& unmarked() const { return unmarked_; }

  /// A driver's log, with each message that has a place in the form `file:line:column: error: ...`.
  std::string translate(const std::string& log) const;

 private:
  std::string translate_line(const std::string& line) const;

  std::string unmarked_;
  std::vector<Location> origins_;
};

}  // namespace hone
