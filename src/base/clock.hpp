#pragma once

#include <ctime>

namespace hone {

/// Seconds on a clock that never goes back.
inline double now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) * 1e-9;
}

class Stopwatch {
 public:
  double seconds() const { return now() - start_; }
  double microseconds() const { return seconds() * 1e6; }

 private:
  double start_ = now();
};

}  // namespace hone
