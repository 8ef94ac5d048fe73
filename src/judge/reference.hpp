#pragma once

#include <deque>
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

  /// Runs the reference on variations of one set of inputs. A portable reference does as many at once as memory
  /// allows, since a single run often leaves most of a GPU idle.
  class Runs {
   public:
    Runs(Reference& reference, const Shape& shape, const Buffers& inputs, std::vector<Variation> variations,
         double timeout_s);

    /// The outputs for the next variation, in order. A later call may overwrite them.
    const Buffers& next();

   private:
    void run_batch();
    Buffer copy_of(const Buffer& whole, std::size_t copy, bool in_f32) const;
    void load(const Buffer& into, const Variation& variation) const;

    Reference& reference_;
    const Shape& shape_;
    const Buffers& inputs_;
    std::deque<Variation> waiting_;
    double timeout_s_;
    std::size_t copies_ = 1;
    Buffers workspace_;
    /// The first is the one last returned.
    std::deque<Buffers> finished_;
  };

 private:
  TaskRef task_;
  Trusted exact_;
  std::optional<Trusted> rounded_;
};

/// The memory that one run of the task's reference needs.
double workspace_bytes(const Task& task, const Shape& shape);

}  // namespace hone
