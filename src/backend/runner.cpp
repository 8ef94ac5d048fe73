#include "backend/runner.hpp"

#include "base/clock.hpp"

namespace hone {

double Runner::clock(const std::function<void()>& work, Clocking /*clocking*/, Traces& /*traces*/) {
  const Stopwatch stopwatch;
  work();
  return stopwatch.microseconds();
}

}  // namespace hone
