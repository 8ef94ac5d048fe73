#pragma once

#include <deque>
#include <optional>

#include "judge/case.hpp"
#include "judge/trusted.hpp"

namespace hone {

/// How one run of the reference differs from the one that gave the truth.
struct Variation {
  /// See `Convert`.
  double noise = 0;
  std::uint64_t one_in = 1;
  std::uint64_t seed = 0;
  bool negated = false;
  /// Without widening: a portable reference has `real` as `float`, and any other the task's own types.
  bool narrow = false;
  /// In place of the noise, for the inputs that it names.
  std::map<std::string, Perturbation> perturbations;
  /// In place of the case's, unless it is empty.
  Scope scalars;
};

/// A task's reference of either kind, built for one session.
class Reference {
 public:
  /// Cases, and the outputs of runs, lie on `judged`.
  Reference(TaskRef task, DeviceSession& session, DeviceSession& judged, const Shape& first_shape);

  const Task& task() const { return *task_; }
  DeviceSession& session() const { return main_.session(); }
  DeviceSession& judged() const { return judged_; }
  bool is_portable() const { return in_f32_.has_value(); }
  bool is_python() const { return !is_portable() && task_->kernel_reference->language == Language::python; }
  bool accepts(const Shape& shape, const Scope& scalars = {}) const { return main_.accepts(shape, scalars); }

  /// Whether it can run in f64: a portable one can, and most in Python.
  bool widens() const { return widens_; }
  void stop_widening() { widens_ = false; }

  /// The type that a tensor has in a run.
  Type type_of(const Argument& tensor, bool wide) const;

  /// The memory that one run needs, as far as the judge can tell.
  double workspace_bytes(const Shape& shape, bool wide) const;

  /// Both wait for the builds. Where the first returns false, the second throws.
  bool builds(const Shape& shape);
  void require_build(const Shape& shape);

  /// For each run.
  double timeout_s = 0;

  /// Runs the reference on variations of one case. A portable reference does as many at once as memory allows, since a
  /// single run often leaves most of a GPU idle.
  class Runs {
   public:
    Runs(Reference& reference, const Case& set, std::vector<Variation> variations);

    /// The outputs for the next variation, in order. A later call may overwrite them.
    Buffers next();

   private:
    void run_batch();
    Buffer copy_of(const Buffer& whole, std::size_t copy, bool wide) const;
    void load(const Buffer& into, const Variation& variation) const;

    Reference& reference_;
    const Case& set_;
    Buffers inputs_;
    std::deque<Variation> waiting_;
    std::size_t copies_ = 1;
    Buffers workspace_;
    std::deque<Buffers> finished_;
  };

 private:
  Trusted& build_for(bool wide) { return wide || !in_f32_ ? main_ : *in_f32_; }

  TaskRef task_;
  DeviceSession& judged_;
  Trusted main_;
  std::optional<Trusted> in_f32_;
  /// For the runs of PyTorch code in its own types that show its rounding.
  std::optional<Trusted> for_noise_;
  bool widens_;
};

}  // namespace hone
