#include "runs/stored_times.hpp"

#include <algorithm>
#include <cmath>

#include "measure/limit.hpp"
#include "runs/changes.hpp"

namespace hone {
namespace {

struct KnownDevice {
  DeviceInfo info;
  std::map<std::string, double> ceilings;

  /// Nothing if a ceiling that may bind was never measured.
  std::optional<double> limit_us(const Task& task, const Shape& shape) const {
    bool is_known = true;
    const Limit limit = limit_of(task, shape, false, info, [&](const std::string& name) {
      const auto found = ceilings.find(name);
      is_known = is_known && (found != ceilings.end() || !probe_file(*find_named(probes(), name), info.backend));
      return found != ceilings.end() ? std::optional(found->second) : std::nullopt;
    });
    return is_known ? std::optional(limit.time_us) : std::nullopt;
  }
};

struct TimedShape {
  std::size_t device = 0;
  Shape shape;
  ItemTime time;
};

/// Tells apart tasks that share only their name.
Strings interface_of(const Task& task) {
  Strings texts;
  for (const Argument& argument : task.arguments) {
    texts.push_back(argument.name + ' ' + to_string(argument.type));
    for (const Expression& extent : argument.extents) texts.push_back(extent.text());
  }
  return texts;
}

class TimeFinder {
 public:
  explicit TimeFinder(Archive& archive) : archive_(archive) {
    std::map<std::string, DeviceInfo> of_suites;
    for (const StoredRun& run : archive.runs({})) {
      RunRecord record = record_of(run);
      if (record.tasks) of_suites.emplace(run.device_fingerprint, record.devices.front());
      if (!run.task_file.empty()) records_.push_back(std::move(record));
    }
    for (RunRecord& record : records_) {
      // Only the run of a whole suite describes the device of its tasks.
      if (record.run.command == "suite" && of_suites.contains(record.run.device_fingerprint))
        record.devices = {of_suites.at(record.run.device_fingerprint)};
      for (const RunRecord::Entry& entry : record.entries) add_device(record, record.device_of(entry.result));
    }
  }

  std::vector<DeviceTimes> times_of(std::vector<WorkItem>& items) {
    std::vector<DeviceTimes> all;
    for (const KnownDevice& device : devices_) all.push_back({device.info});
    for (WorkItem& item : items) {
      const TaskRef task = complete(item);
      const std::vector<TimedShape> measured = measurements_of(*task);
      if (item.shape.empty()) item.shape = measured.front().shape;
      for (std::size_t i = 0; i < all.size(); ++i) all[i].times.push_back(time_on(i, *task, item.shape, measured));
    }
    return all;
  }

 private:
  std::size_t place_of(const DeviceInfo& device) const {
    return std::ranges::find_if(devices_, [&](const KnownDevice& known) { return are_alike(known.info, device); }) -
           devices_.begin();
  }

  /// The newest runs come first, and so their ceilings count.
  void add_device(const RunRecord& record, const DeviceInfo& device) {
    const std::size_t place = place_of(device);
    if (place == devices_.size()) {
      devices_.push_back({device});
      devices_.back().info.backend = split(device.id, ':').front();
    }
    if (device.name == record.run.device_name)
      devices_[place].ceilings.merge(archive_.ceilings_of(record.run.device_fingerprint));
  }

  static std::vector<std::pair<const Result*, const Timing*>> cold_timings(const RunRecord& record) {
    std::vector<const Result*> results;
    for (const RunRecord::Entry& entry : record.entries) {
      const bool has_fallen = std::ranges::any_of(record.entries, [&](const RunRecord::Entry& other) {
        return !other.result.passed() && other.result.kernel == entry.result.kernel &&
               other.result.params == entry.result.params;
      });
      if (!has_fallen) results.push_back(&entry.result);
    }
    for (const Result& winner : record.shape_winners) results.push_back(&winner);
    std::vector<std::pair<const Result*, const Timing*>> timings;
    for (const Result* result : results) {
      for (const Timing& timing : result->timings) {
        if (!timing.warm) timings.emplace_back(result, &timing);
      }
    }
    return timings;
  }

  /// Returns its task, as the newest run that timed it had it.
  TaskRef complete(WorkItem& item) {
    Strings timed;
    for (const RunRecord& record : records_) {
      if (cold_timings(record).empty()) continue;
      add_once(timed, record.run.task);
      const auto is_its_type = [&](const std::string& choice) { return contains(record.run.types, choice); };
      if (record.run.task != item.task || !std::ranges::all_of(item.types, is_its_type)) continue;
      const TaskRef task = archive_.task_of(record.run);
      if (!task) continue;
      item.types = record.run.types;
      if (!item.shape.empty()) item.shape = task->checked_shape(item.shape, {"--work"});
      return task;
    }
    throw BadInput({"--work"},
                   "no stored run has timed '{}' on a cold cache; run `hone bench` or `hone optimize` of it{}",
                   printable(std::string(trim(item.task + ' ' + join(item.types, " ")))),
                   timed.empty() || contains(timed, item.task) ? "" : suggestion(item.task, timed));
  }

  /// The fastest for each device and shape.
  std::vector<TimedShape> measurements_of(const Task& task) {
    std::vector<TimedShape> fastest;
    for (const RunRecord& record : records_) {
      const TaskRef own = record.run.task == task.name ? archive_.task_of(record.run) : nullptr;
      if (!own || interface_of(*own) != interface_of(task)) continue;
      for (const auto& [result, timing] : cold_timings(record)) {
        const TimedShape found{place_of(record.device_of(*result)),
                               timing->axes,
                               {timing->time_us.value, false, record.run.id, result->kernel}};
        const auto earlier = std::ranges::find_if(
            fastest, [&](const TimedShape& one) { return one.device == found.device && one.shape == found.shape; });
        if (earlier == fastest.end()) {
          fastest.push_back(found);
        } else if (found.time.time_us < earlier->time.time_us) {
          *earlier = found;
        }
      }
    }
    return fastest;
  }

  /// An estimate rests on the nearest size on the same device; or else on one of the same back end; or else on any.
  std::optional<ItemTime> time_on(std::size_t device, const Task& task, const Shape& shape,
                                  const std::vector<TimedShape>& measured) const {
    for (const TimedShape& one : measured) {
      if (one.device == device && one.shape == shape) return one.time;
    }
    const KnownDevice& own = devices_[device];
    double bytes = 0;
    for (const Argument& tensor : task.tensors()) bytes += byte_count(tensor, task.scope_at(shape));
    const std::optional<double> limit_us = own.limit_us(task, shape);
    if (!limit_us || bytes > static_cast<double>(own.info.memory_bytes)) return std::nullopt;
    std::map<std::tuple<bool, bool, double>, ItemTime> by_distance;
    for (const TimedShape& one : measured) {
      const KnownDevice& other = devices_[one.device];
      const std::optional<double> theirs_us = other.limit_us(task, one.shape);
      if (!theirs_us) continue;
      const double growth = other.limit_us(task, shape).value_or(*limit_us) / *theirs_us;
      by_distance[{one.device != device, other.info.backend != own.info.backend, std::abs(std::log(growth))}] = {
          *limit_us * one.time.time_us / *theirs_us, true, one.time.run, one.time.kernel};
    }
    return by_distance.empty() ? std::nullopt : std::optional(by_distance.begin()->second);
  }

  Archive& archive_;
  /// Of single tasks, the newest first.
  std::vector<RunRecord> records_;
  std::vector<KnownDevice> devices_;
};

}  // namespace

std::vector<DeviceTimes> stored_times(Archive& archive, std::vector<WorkItem>& items) {
  return TimeFinder(archive).times_of(items);
}

}  // namespace hone
