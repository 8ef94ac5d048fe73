// How long pieces of work take on each kind of device that the store knows.
#pragma once

#include "runs/run_record.hpp"

namespace hone {

/// So many calls of a task.
struct WorkItem {
  std::string task;
  /// As `--type` takes them.
  Strings types;
  /// It may leave out what `--shape` may. If it is empty, the shape is the first that was timed in the task's last run.
  Shape shape;
  double calls = 1;
};

struct ItemTime {
  /// Of one call.
  double time_us = 0;
  /// No run has timed this shape on the device. The time is its limit, over the share of the limit in `run`.
  bool is_estimated = false;
  RunId run = 0;
  std::string kernel;
};

struct DeviceTimes {
  DeviceInfo device;
  /// For each item. There is none if it does not fit in the memory, or the ceilings for an estimate are not stored.
  std::vector<std::optional<ItemTime>> times;
};

/// A time is that of the fastest kernel that has passed, on a cold cache. Completes the items' shapes and types, and
/// throws `BadInput` for one whose task has never been timed.
std::vector<DeviceTimes> stored_times(Archive& archive, std::vector<WorkItem>& items);

}  // namespace hone
