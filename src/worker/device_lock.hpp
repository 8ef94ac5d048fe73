#pragma once

#include <functional>

#include "backend/device.hpp"

namespace hone {

/// While it lives, no other hone process on this machine, of any user, holds the lock of the same device.
class DeviceLock {
 public:
  /// `on_wait` is called once if another process has the lock.
  DeviceLock(const DeviceInfo& device, const std::function<void()>& on_wait);

 private:
  Descriptor file_;
};

}  // namespace hone
