#include "trial/timeline.hpp"

#include <algorithm>

namespace hone {

int Timeline::launches() const {
  int count = 0;
  for (const Part& part : parts) count += part.launches;
  return count;
}

double Timeline::busy_us() const {
  double time_us = 0;
  for (const Part& part : parts) time_us += part.time_us;
  return time_us;
}

Timeline timeline_of(std::vector<DeviceActivity> activities) {
  std::ranges::sort(activities, {}, &DeviceActivity::start_us);
  Timeline timeline;
  double busy_until_us = activities.empty() ? 0 : activities.front().start_us;
  for (const auto& [name, start_us, end_us] : activities) {
    auto part = std::ranges::find(timeline.parts, name, &Timeline::Part::name);
    if (part == timeline.parts.end()) part = timeline.parts.insert(part, {name});
    ++part->launches;
    part->time_us += end_us - start_us;
    timeline.idle_us += std::max(start_us - busy_until_us, 0.0);
    busy_until_us = std::max(busy_until_us, end_us);
  }
  return timeline;
}

}  // namespace hone
