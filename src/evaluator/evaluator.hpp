#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>
#include <thread>

#include "judge/judge.hpp"
#include "store/store.hpp"

namespace hone {

struct EvaluatorSettings {
  fs::path cache;
  Access access;
  /// Called from the evaluator's own thread.
  OnProgress on_progress = [](const std::string&) {};
};

/// The one operation through which all work on a device goes. Builds start when a request is submitted, on every
/// core; the device takes requests one at a time, in order. Thread-safe.
class Evaluator {
 public:
  /// Evaluations are added to `run` in the store.
  Evaluator(DeviceInfo device, Store& store, RunId run, EvaluatorSettings settings);

  /// Finishes the request that is on the device, and drops those that wait.
  ~Evaluator();

  const DeviceInfo& device() const { return device_; }

  /// A screen of one kernel may be answered from the store. A bad task arrives as a `BadInput`.
  std::future<Evaluation> submit(Request request);

  /// See `Judge::profile`.
  std::future<Profile> profile(Request request);

  /// Every ceiling of the device, by its probe's name. With `again`, they are all measured anew.
  std::future<std::map<std::string, double>> ceilings(bool again);

 private:
  template <class Work>
  auto post(Work work) -> std::future<decltype(work(std::declval<Judge&>()))>;
  void serve();
  std::optional<std::string> cache_key(const Request& request) const;

  const DeviceInfo device_;
  Store& store_;
  const RunId run_;
  const EvaluatorSettings settings_;
  Builders builders_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void(Judge&)>> queue_;
  bool closing_ = false;
  std::jthread thread_;
};

}  // namespace hone
