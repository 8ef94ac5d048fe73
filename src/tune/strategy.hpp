#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tune/space.hpp"

namespace hone {

/// Chooses the points of a space to try. It never builds, runs or prints.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// An allowed point that it has not proposed before, or nothing if it can find none.
  virtual std::optional<Point> propose() = 0;

  /// Once `propose` has returned nothing: whether allowed points may yet remain.
  virtual bool gave_up() const = 0;

  /// Hears a point's time, or that its trial failed. Proposals may run ahead of this.
  virtual void observe(const Point& /*point*/, std::optional<double> /*time_us*/) {}
};

/// The default comes first.
Strings strategy_names();

/// The space must outlive the strategy. Throws `BadInput` for an unknown name.
std::unique_ptr<Strategy> make_strategy(const std::string& name, const Space& space, std::uint64_t seed);

}  // namespace hone
