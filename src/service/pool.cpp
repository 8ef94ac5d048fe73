#include "service/pool.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "base/interrupt.hpp"

namespace hone {

EvaluatorPool::EvaluatorPool(Store& store, std::string command, std::uint64_t seed, SettingsFor settings_for)
    : store_(store), command_(std::move(command)), seed_(seed), settings_for_(std::move(settings_for)) {}

void EvaluatorPool::use(const Task& task, const Strings& hidden, const DeviceInfo& device, const std::stop_token& stop,
                        const std::function<void(Evaluator&)>& work) {
  // The folder is part of the key, since it is what the evaluator's workers may read.
  const std::string key =
      hash_of({task.hash, fs::canonical(task.folder), hidden.empty() ? "open" : "hiding", device.id});
  std::unique_lock lock(mutex_);
  Station& station = station_of(device);
  const auto ticket = station.tickets.insert(station.tickets.end(), {key});
  const std::shared_ptr<void> until_done(nullptr, [&](void*) {
    if (!lock.owns_lock()) lock.lock();
    station.tickets.erase(ticket);
    station.admit();
    changed_.notify_all();
  });
  station.admit();
  changed_.wait(lock, stop, [&] { return ticket->admitted; });
  heed_interrupt();
  heed_cancellation(stop);
  Evaluator& evaluator = warm_up(station, key, task, hidden, device);
  lock.unlock();
  work(evaluator);
}

bool EvaluatorPool::drop_others(const DeviceInfo& device) {
  const std::lock_guard lock(mutex_);
  std::list<Warm>& warm = station_of(device).warm;
  const bool any = warm.size() > 1;
  warm.resize(1);
  return any;
}

void EvaluatorPool::Station::admit() {
  if (tickets.empty()) return;
  const auto working = std::ranges::find(tickets, true, &Ticket::admitted);
  const bool turn_begins = working == tickets.end();
  const std::string& key = turn_begins ? tickets.front().key : working->key;
  for (Ticket& ticket : tickets) {
    // Nobody overtakes during a turn, or it might never end.
    if (ticket.key != key && !turn_begins) break;
    if (ticket.key == key) ticket.admitted = true;
  }
}

EvaluatorPool::Station& EvaluatorPool::station_of(const DeviceInfo& device) {
  return stations_[device.address.empty() ? device.id : device.address];
}

Evaluator& EvaluatorPool::warm_up(Station& station, const std::string& key, const Task& task, const Strings& hidden,
                                  const DeviceInfo& device) {
  std::list<Warm>& warm = station.warm;
  if (const auto found = std::ranges::find(warm, key, &Warm::key); found != warm.end()) {
    warm.splice(warm.begin(), warm, found);
  } else {
    if (warm.size() == kMostPerDevice) warm.pop_back();
    const RunId run = store_.begin_run(command_, task, device, seed_);
    EvaluatorSettings settings = settings_for_(task.folder);
    append(settings.access.hidden, hidden);
    warm.push_front({key, std::make_unique<Evaluator>(device, store_, run, settings)});
  }
  return *warm.front().evaluator;
}

}  // namespace hone
