#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "worker/worker.hpp"

namespace hone {

/// The workers that a session has no use for yet, or no longer. Forking one that has PyTorch, and tearing down a GPU
/// context, each take as long as a hundred checks, so other threads wait for them.
class Spares {
 public:
  using Start = std::function<std::shared_ptr<Worker>(Runtime)>;

  /// `start` may be called from any thread.
  explicit Spares(Start start) : start_(std::move(start)) {}
  Spares(const Spares&) = delete;
  ~Spares();

  /// Starts workers until there are `count`.
  void stock(std::size_t count, Runtime runtime);

  /// The oldest. When its last owner lets go, it is ended in the background.
  std::shared_ptr<Worker> take(Runtime runtime);

  /// Lets go of the blocks that were lent to workers which have since ended.
  void forget_ended();

  /// Returns once the workers that were let go have ended, and given their memory back.
  void await_endings();

  /// Keeps all of these workers from disturbing a timed run, for as long as the result has owners. Unless the run
  /// `needs_cores`, it does not wait for one whose fork server is still importing.
  std::vector<std::shared_ptr<void>> pause_background_work(bool needs_cores);

 private:
  using Spare = std::shared_future<std::shared_ptr<Worker>>;
  using Order = std::packaged_task<std::shared_ptr<Worker>()>;

  struct Ending {
    /// Work that it left on a GPU could still write to these, so no other kernel may be given them yet.
    std::vector<std::shared_ptr<const void>> borrowed;
    std::future<void> done;
  };

  void end(std::shared_ptr<Worker> worker);
  void fork_as_ordered(const std::stop_token& stop);

  Start start_;
  std::map<Runtime, std::deque<Spare>> spares_;
  std::deque<Ending> endings_;

  std::mutex mutex_;
  std::condition_variable_any ordered_;
  std::deque<Order> orders_;
  /// It must last, since a child dies with the thread that started it.
  std::jthread forker_;
};

}  // namespace hone
