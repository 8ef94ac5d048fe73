#pragma once

#include <functional>
#include <map>
#include <memory>

#include "judge/tolerance.hpp"

namespace hone {

/// One set of inputs with its answers, in the private memory of the device under test.
struct Case {
  Shape shape;
  const Distribution* distribution = nullptr;
  std::uint64_t seed = 0;
  Buffers inputs;
  std::vector<Answer> answers;
  /// The reference overflows on these inputs, so they can judge nothing.
  bool dropped = false;
  /// What making it took.
  double seconds = 0;
  /// Digests of outputs that were found right. Most runs repeat one, and need no comparison.
  std::vector<Bits> accepted;
};

using CaseRef = std::shared_ptr<Case>;

/// Knows what is right for one task: it makes the inputs, runs the task's own code, and keeps the cases.
class Oracle {
 public:
  /// `host` gives the CPU's site, which is `site` itself when kernels run there. The builds start at once.
  Oracle(TaskRef task, Site& site, std::function<Site&()> host, const Shape& first_shape);

  const Task& task() const { return *task_; }

  /// Waits until the reference is built, and throws `BadInput` if it cannot be.
  void await_reference(const Shape& shape);

  /// Cases follow from the seed. Those of other seeds are forgotten, except for the last seed that was `lasting`.
  void begin(std::uint64_t seed, bool lasting, double timeout_s);

  /// Whether the reference accepts the shape.
  bool knows(const Shape& shape) const { return !reference_ || reference_->accepts(shape); }

  /// False if inputs or answers pass through the host's memory on their way to a GPU.
  bool runs_on_device() const;

  /// The same arguments give the same inputs.
  CaseRef case_at(const Shape& shape, const Distribution& distribution, int ordinal = 0);

  /// Whether a case at the shape is being kept.
  bool holds(const Shape& shape) const;

  /// What the task's `check` says about outputs on the device under test: "" if they are right.
  std::string objection(const Case& inputs, const Buffers& outputs);

  /// The bytes that judging at a shape needs, with `cases` of them held at once.
  double bytes_needed(const Shape& shape, int cases) const;

  /// Whether that many bytes are free, once what is only kept for reuse has gone, if need be.
  bool make_room(double bytes);

  /// Frees all that is only kept for reuse.
  void release_memory();

  /// The time that making cases has taken.
  double seconds_spent() const { return seconds_spent_; }

  const Strings& warnings() const { return warnings_; }

 private:
  Site& reference_site() const;
  void forget_cases();
  Case make_case(const Shape& shape, const Distribution& distribution, std::uint64_t seed);
  double bytes_of_case(const Shape& shape) const;

  TaskRef task_;
  Site& site_;
  std::function<Site&()> host_;
  std::optional<Reference> reference_;
  std::optional<Trusted> generate_;
  std::optional<Trusted> check_;

  std::uint64_t seed_ = 0;
  double timeout_s_ = 0;
  std::uint64_t lasting_seed_ = 0;
  /// By the seed that `begin` was given, and their own.
  std::map<std::pair<std::uint64_t, std::uint64_t>, CaseRef> cases_;
  double kept_bytes_ = 0;
  double seconds_spent_ = 0;
  /// The mildest inputs gave infinities or NaN, so the task means them.
  bool expects_non_finite_ = false;
  Strings warnings_;
};

}  // namespace hone
