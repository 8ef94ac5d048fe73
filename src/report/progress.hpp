#pragma once

#include <mutex>
#include <string>

#include "base/clock.hpp"

namespace hone {

/// One line on standard error that is rewritten as work goes on, if that is a terminal. Thread-safe.
class ProgressLine {
 public:
  /// If `verbose`, every step gets a line of its own, on a terminal or not.
  explicit ProgressLine(bool verbose);
  ProgressLine(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  void show(const std::string& text);
  void clear();

 private:
  std::mutex mutex_;
  bool verbose_;
  bool on_terminal_;
  bool showing_ = false;
  Stopwatch stopwatch_;
};

/// Prints a warning on standard error.
void warn(const std::string& message);

}  // namespace hone
