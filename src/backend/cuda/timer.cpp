#include "backend/cuda/timer.hpp"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "backend/cuda/driver.hpp"
#include "backend/cuda/toolkit.hpp"
#include "base/error.hpp"

namespace hone {
namespace {

struct Cupti {
  Library library = toolkit_library("cupti");

  HONE_IMPORT(cuptiActivityRegisterCallbacks);
  HONE_IMPORT(cuptiActivityEnable);
  HONE_IMPORT(cuptiActivityFlushAll);
  HONE_IMPORT(cuptiActivityGetNextRecord);
};

const Cupti& cupti() {
  static const Cupti api;
  return api;
}

/// Nanoseconds on the device's clock.
struct Activity {
  std::uint64_t start;
  std::uint64_t end;
  /// A kernel's. All its records share the text, which CUPTI owns.
  const char* name = nullptr;
  bool is_copy = false;
};

/// CUPTI's callbacks carry no pointer of ours.
std::mutex activities_mutex;
std::vector<Activity> activities;

/// Each release has new versions of the records, but all keep their times and names at the same offsets.
template <class Record>
Activity activity_of(const CUpti_Activity* record) {
  return {reinterpret_cast<const Record*>(record)->start, reinterpret_cast<const Record*>(record)->end, nullptr,
          record->kind == CUPTI_ACTIVITY_KIND_MEMCPY};
}

void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
  *size = std::size_t{32} << 10;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
                 std::size_t used) {
  const std::lock_guard lock(activities_mutex);
  for (CUpti_Activity* record = nullptr; cupti().cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      activities.push_back(activity_of<CUpti_ActivityKernel9>(record));
      activities.back().name = reinterpret_cast<const CUpti_ActivityKernel9*>(record)->name;
    }
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) activities.push_back(activity_of<CUpti_ActivityMemcpy5>(record));
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) activities.push_back(activity_of<CUpti_ActivityMemset4>(record));
  }
  std::free(buffer);
}

class CuptiTimer : public Timer {
 public:
  CuptiTimer() {
    bool ready = cupti().cuptiActivityRegisterCallbacks(lend_buffer, take_buffer) == CUPTI_SUCCESS;
    for (const auto kind :
         {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMSET}) {
      ready = ready && cupti().cuptiActivityEnable(kind) == CUPTI_SUCCESS;
    }
    if (!ready) throw MachineFault("CUPTI refuses to trace");
  }

  void start(CUstream /*stream*/) override {}
  void stop(CUstream /*stream*/, bool /*all_on_stream*/) override {}

  double collect_microseconds() override {
    cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    const std::lock_guard lock(activities_mutex);
    std::vector<Activity> seen = std::exchange(activities, {});
    std::erase_if(seen, [](const Activity& activity) { return activity.start == 0 || activity.end < activity.start; });
    names_.clear();
    for (const Activity& activity : seen) {
      if (activity.name != nullptr && !contains(names_, activity.name)) names_.push_back(activity.name);
    }
    work_.clear();
    if (seen.size() < 2) return 0;
    std::ranges::sort(seen, {}, &Activity::start);
    // The first is the flush.
    work_.assign(seen.begin() + 1, seen.end());
    return static_cast<double>(std::ranges::max(seen, {}, &Activity::end).end - seen[1].start) * 1e-3;
  }

  Timeline timeline() const override {
    const auto since_start = [&](std::uint64_t time) { return static_cast<double>(time - work_.front().start) * 1e-3; };
    std::vector<DeviceActivity> all;
    for (const auto& [start, end, name, is_copy] : work_)
      all.push_back({name != nullptr ? name
                     : is_copy       ? kCopyActivity
                                     : kFillActivity,
                     since_start(start), since_start(end)});
    return timeline_of(all);
  }

  Strings kernel_names() const override { return {names_.begin(), names_.end()}; }

 private:
  std::vector<const char*> names_;
  std::vector<Activity> work_;
};

class EventTimer : public Timer {
 public:
  EventTimer() {
    for (OwnedEvent* event : {&start_, &stop_}) check_cuda(driver().cuEventCreate(event->slot(), 0), "create an event");
  }

  void start(CUstream stream) override { driver().cuEventRecord(start_.get(), stream); }

  void stop(CUstream stream, bool all_on_stream) override {
    if (!all_on_stream) driver().cuCtxSynchronize();
    driver().cuEventRecord(stop_.get(), stream);
  }

  double collect_microseconds() override {
    float milliseconds = 0;
    driver().cuEventElapsedTime(&milliseconds, start_.get(), stop_.get());
    return milliseconds * 1e3;
  }

 private:
  OwnedEvent start_;
  OwnedEvent stop_;
};

}  // namespace

std::unique_ptr<Timer> open_timer() {
  try {
    return std::make_unique<CuptiTimer>();
  } catch (const MachineFault&) {
    return std::make_unique<EventTimer>();
  }
}

}  // namespace hone
