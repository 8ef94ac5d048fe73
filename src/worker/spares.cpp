#include "worker/spares.hpp"

namespace hone {

Spares::~Spares() {
  forker_ = {};
  orders_.clear();
  for (const auto& [runtime, spares] : spares_) {
    for (const Spare& spare : spares) {
      try {
        spare.get()->start_to_end();
      } catch (const std::exception&) {
        // It never started.
      }
    }
  }
}

void Spares::stock(std::size_t count, Runtime runtime) {
  while (spares_[runtime].size() < count) {
    Order order([this, runtime] { return start_(runtime); });
    spares_[runtime].push_back(order.get_future());
    if (runtime != Runtime::pytorch) {
      order();
      continue;
    }
    if (!forker_.joinable()) forker_ = std::jthread([this](const std::stop_token& stop) { fork_as_ordered(stop); });
    const std::lock_guard lock(mutex_);
    orders_.push_back(std::move(order));
    ordered_.notify_one();
  }
}

void Spares::fork_as_ordered(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); ordered_.wait(lock, stop, [&] { return !orders_.empty(); }); lock.lock()) {
    if (stop.stop_requested()) return;
    Order order = std::move(orders_.front());
    orders_.pop_front();
    lock.unlock();
    order();
  }
}

std::shared_ptr<Worker> Spares::take(Runtime runtime) {
  stock(1, runtime);
  const Spare oldest = std::move(spares_[runtime].front());
  spares_[runtime].pop_front();
  return {oldest.get().get(), [this, worker = oldest.get()](Worker*) mutable { end(std::move(worker)); }};
}

void Spares::forget_ended() {
  std::erase_if(endings_, [](const Ending& ending) {
    return ending.done.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
}

void Spares::end(std::shared_ptr<Worker> worker) {
  worker->start_to_end();
  endings_.push_back(
      {worker->borrowed(), std::async(std::launch::async, [last = std::move(worker)]() mutable { last.reset(); })});
}

void Spares::await_endings() {
  for (const Ending& ending : endings_) ending.done.wait();
  endings_.clear();
}

std::vector<std::shared_ptr<void>> Spares::pause_background_work(bool needs_cores) {
  await_endings();
  std::vector<std::shared_ptr<void>> holds;
  for (auto& [runtime, spares] : spares_) {
    for (std::size_t left = spares.size(); left > 0; --left) {
      // One that failed to start is reported once, and is then gone.
      const Spare spare = std::move(spares.front());
      spares.pop_front();
      if (!needs_cores && spare.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        spares.push_back(spare);
        continue;
      }
      if (!spare.get()->alive()) continue;
      spares.push_back(spare);
      runtime == Runtime::native ? spare.get()->await_ready() : holds.push_back(spare.get()->hold_if_starting());
    }
  }
  return holds;
}

}  // namespace hone
