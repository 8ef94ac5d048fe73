#pragma once

#include <functional>
#include <map>

#include "judge/inputs.hpp"
#include "judge/tolerance.hpp"

namespace hone {

/// Knows what is right for one task: it makes the inputs, runs the task's own code, and keeps the cases.
class Oracle {
 public:
  /// `host` gives the CPU's session, which is `session` itself when kernels run there. The builds start at once.
  Oracle(TaskRef task, DeviceSession& session, std::function<DeviceSession&()> host, const Shape& first_shape);

  const Task& task() const { return *task_; }
  DeviceSession& session() const { return session_; }

  /// Waits until the reference and `generate` are built, and throws `BadInput` if it cannot be.
  void await_reference(const Shape& shape);

  /// Cases follow from the seed. Those of other seeds are forgotten, except for the last seed that was `lasting`, whose
  /// cases keep the stated scalars.
  void begin(std::uint64_t seed, bool lasting, double timeout_s);

  /// Whether the reference accepts the shape.
  bool knows(const Shape& shape) const { return !reference_ || reference_->accepts(shape); }

  /// Whether the distribution applies to the task's inputs, and the reference bears it.
  bool draws(const Distribution& distribution);

  /// False if inputs or answers pass through the host's memory on their way to a GPU.
  bool runs_on_device() const;

  /// The same arguments give the same inputs. Only the ordinal 0 may have other scalars, and never when mild.
  CaseRef case_at(const Shape& shape, const Distribution& distribution, int ordinal = 0);

  /// Inputs like those of `model` that no kernel has seen. They are not kept, and have no answers yet.
  CaseRef fresh_inputs_like(const Case& model);
  void answer(Case& set);

  /// Each makes the case's allowed errors more nearly complete, and returns false if it could add nothing.
  bool derive_terms(Case& set);
  bool add_step_round(Case& set, int idle_rounds);

  /// What the task's `check` says about outputs on the device under test: "" if they are right.
  std::string objection(Case& set, const Buffers& outputs);

  /// The sums of the task's `summed_inputs`, on average over the sets.
  Scope mean_sums(const std::vector<CaseRef>& sets) const;

  /// Whether a case at the shape is being kept.
  bool holds(const Shape& shape) const;

  /// Forgets the cases at a shape if they are large.
  void done_with(const Shape& shape);

  /// The bytes that judging at a shape needs, with `cases` of them held at once.
  double bytes_needed(const Shape& shape, int cases) const;

  /// Whether that many bytes are free, once what is only kept for reuse has gone, if need be.
  bool make_room(double bytes);

  /// And for no second one. Sets then replace each other, and nothing is kept for reuse while the reference runs.
  bool has_room_for_one_set(const Shape& shape) const;

  /// Frees all that is only kept for reuse.
  void release_memory();

  /// The time that the cases have taken.
  double seconds_spent() const { return seconds_spent_; }

  /// The values and scalars that no case has, in words.
  Strings not_drawn() const;

  const Strings& warnings() const { return warnings_; }

 private:
  DeviceSession& reference_session() const;
  Case sample();
  void draw(Case& set);
  void start_generate(DeviceSession& session);
  void take_truth(Case& set);
  template <class Work>
  void on_the_clock(Case& set, const Work& work);
  std::string ask_check(const Case& set, const Buffers& outputs);
  Buffers rounded_truth(const Case& set);
  bool is_wide_at(const Shape& shape) const;
  double usable_bytes() const;
  double bytes_needed(const Shape& shape, int cases, bool wide) const;

  TaskRef task_;
  DeviceSession& session_;
  std::function<DeviceSession&()> host_;
  Shape first_shape_;
  Shape last_shape_;
  std::optional<Reference> reference_;
  std::optional<Trusted> generate_;
  std::optional<Trusted> check_;
  InputDrawer drawer_;

  std::uint64_t seed_ = 0;
  double timeout_s_ = 0;
  std::optional<std::uint64_t> lasting_seed_;
  bool is_lasting_ = false;
  std::uint64_t fresh_sets_ = 0;
  /// By the seed that `begin` was given, and their own.
  std::map<std::pair<std::uint64_t, std::uint64_t>, CaseRef> cases_;
  double seconds_spent_ = 0;
  double slowest_case_s_ = 0;

  bool has_probed_widening_ = false;
  bool has_probed_masks_ = false;
  MeantValues meant_;
  /// What the task's own code has failed on, and is not drawn again.
  Strings refused_;
  Strings warnings_;
};

}  // namespace hone
