#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernel/routine.hpp"
#include "task/input_rule.hpp"

namespace hone {

/// A shape that kernels must be fast on.
struct Target {
  Shape shape;
  std::string name;
  double weight = 1;
  /// "gpu", "cpu", or "" for both.
  std::string on;
  Location where;
};

/// `[tolerance]`, which replaces the derived bound.
struct FixedTolerance {
  double rtol = 0;
  double atol = 0;
};

/// What a kernel must compute, with one choice of `[types]`. It holds the text of every file that it depends on.
struct Task : TaskInterface {
  std::string name;
  /// `task.toml`.
  Location where;
  std::string description;
  /// What `hone suite` counts the task under, or "".
  std::string group;
  /// The folder of the user's own files, of which those in the task's folder are copies; or empty.
  fs::path copied_from;

  /// All that `[types]` lists.
  std::map<std::string, Strings> offered_types;
  std::vector<Target> targets;
  std::vector<InputRule> input_rules;
  std::optional<Expression> flops;
  std::optional<Expression> bytes;

  /// At most one of the two kinds of reference. Only a task with a `check` can do without.
  std::optional<Routine> portable_reference;
  KernelRef kernel_reference;
  /// The file that `formula` names, and its text; or empty. It is the reference if the task names no other.
  fs::path formula_file;
  std::string formula;
  std::optional<Routine> generate;
  std::optional<Routine> check;

  /// The unit roundoff of the coarsest format allowed for intermediates, and that format's name.
  double roundoff = 0x1p-24;
  std::string precision = "f32";
  bool deterministic = false;
  /// `nan = "match"`: results on NaN and infinite inputs must be the reference's too.
  bool matches_nan = false;
  std::optional<FixedTolerance> tolerance;
  /// A reference in Python may be run in f64.
  bool widens = true;

  std::vector<fs::path> baselines;
  /// The reference, formula, `generate` and `check` files.
  std::vector<fs::path> helper_files;
  /// Covers all that could change a verdict.
  std::string hash;

  /// Why a shape is not in the task's domain, or "": it fails `require`, overflows a scalar, or leaves a tensor empty
  /// although no axis is zero.
  std::string objection_to(const Shape& shape) const;

  /// `complete_shape`, for a shape that must be in the domain.
  Shape checked_shape(const Shape& given, const Location& where) const;

  /// The inputs on whose sums `bytes` depends.
  Strings summed_inputs() const;

  /// The bytes that a run must move. `sums` has those of the `summed_inputs`, by their names; a missing one is 0.
  double bytes_at(const Shape& shape, const Scope& sums = {}) const;

  /// The operations that a run must do, or 0 if the task does not say.
  double flops_at(const Shape& shape) const;
};

/// The unit roundoff of a `precision`, if that is the name of one.
std::optional<double> roundoff_of(const std::string& precision);

using TaskRef = std::shared_ptr<const Task>;

/// Reads a `task.toml` and the files that it names. `type_choices` are `--type` values, such as `T=f32`.
TaskRef load_task(const fs::path& file, const Strings& type_choices = {}, const fs::path& mirror = {});

}  // namespace hone
