#pragma once

#include <cuda.h>

#include <memory>

#include "base/text.hpp"
#include "trial/timeline.hpp"

namespace hone {

/// Times the work that follows a flush of the cache.
class Timer {
 public:
  virtual ~Timer() = default;

  /// Call it right after queueing the flush, which is the only work on the device.
  virtual void start(CUstream stream) = 0;

  /// Call it right after queueing the work. `all_on_stream` says that none of it can be on another stream.
  virtual void stop(CUstream stream, bool all_on_stream) = 0;

  /// Call it once the device is idle, after untimed work too.
  virtual double collect_microseconds() = 0;

  /// The kernels in the last collection, each once, as the binary names them.
  virtual Strings kernel_names() const { return {}; }

  /// The work of the last collection, if that was timed.
  virtual Timeline timeline() const { return {}; }
};

/// CUPTI's timer: the span of all activity on all streams. Where CUPTI is missing or refuses, events, which add a
/// few microseconds.
std::unique_ptr<Timer> open_timer();

}  // namespace hone
