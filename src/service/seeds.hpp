#pragma once

#include <cstdint>
#include <mutex>
#include <optional>

namespace hone {

/// Gives a service's confirms and gates seeds about which no client can have learnt anything. Thread-safe.
class Seeds {
 public:
  /// With an `origin`, all follow from it.
  explicit Seeds(std::optional<std::uint64_t> origin) : origin_(origin) {}

  std::uint64_t fresh();

  /// The same for all who ask until it is `spent`, so that the judge works out their answers once.
  std::uint64_t shared();

  /// To be called before a client hears of a run with that seed.
  void spent(std::uint64_t seed);

 private:
  std::uint64_t draw();

  const std::optional<std::uint64_t> origin_;
  std::mutex mutex_;
  std::uint64_t drawn_ = 0;
  std::optional<std::uint64_t> shared_;
};

}  // namespace hone
