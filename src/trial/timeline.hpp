// What a GPU did during one timed call.
#pragma once

#include <string>
#include <vector>

namespace hone {

/// A kernel, a copy or a fill, from its start to its end.
struct DeviceActivity {
  std::string name;
  double start_us = 0;
  double end_us = 0;
};

inline constexpr const char* kCopyActivity = "memcpy";
inline constexpr const char* kFillActivity = "memset";

struct Timeline {
  /// All the activities of one name.
  struct Part {
    std::string name;
    int launches = 0;
    double time_us = 0;
  };

  /// In the order in which they first ran. There are none if the device cannot tell.
  std::vector<Part> parts;
  /// Between the first start and the last end, with nothing running.
  double idle_us = 0;

  int launches() const;
  double busy_us() const;
};

Timeline timeline_of(std::vector<DeviceActivity> activities);

}  // namespace hone
