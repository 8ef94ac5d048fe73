#pragma once

#include <optional>

#include "judge/inputs.hpp"

namespace hone {

/// How one run's inputs differ from the true ones. See `Convert`.
struct Variation {
  double noise = 0;
  std::uint64_t one_in = 1;
  std::uint64_t seed = 0;
  bool negated = false;
  /// With `real` as `float`. Only a portable reference can do that.
  bool in_f32 = false;
};

/// A task's reference of either kind, built for one site.
class Reference {
 public:
  Reference(TaskRef task, Site& site, const Shape& first_shape);

  Site& site() const { return exact_.site(); }
  bool is_portable() const { return rounded_.has_value(); }
  bool accepts(const Shape& shape) const { return exact_.accepts(shape); }

  /// Both wait for the builds. Where the first returns false, the second throws.
  bool builds(const Shape& shape);
  void require_build(const Shape& shape);

  /// The memory for runs at one shape.
  Buffers workspace(const Shape& shape) const;

  /// Returns the outputs, in order. They lie in the workspace, so the next run overwrites them.
  Buffers run(const Shape& shape, const Buffers& inputs, Buffers workspace, const Variation& variation,
              double timeout_s);

 private:
  void load(const Buffer& input, const Buffer& into, const Variation& variation) const;

  TaskRef task_;
  Trusted exact_;
  std::optional<Trusted> rounded_;
};

}  // namespace hone
