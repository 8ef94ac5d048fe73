// The values that an input may take.
#pragma once

#include "backend/sweeps/draw.hpp"
#include "task/task.hpp"

namespace hone {

/// What an `[inputs]` rule, other than a file, allows at one shape.
struct Domain {
  /// As in `Fill`.
  Fill::Law law;
  double shift;
  double scale;
  /// The range of the values, but for the extras. For a normal law, that of nearly all.
  double low;
  double high;
  /// What `index` lists after its count.
  std::vector<double> extras;
};

/// Throws `BadInput` if the rule gives no values, or some that the type cannot hold.
Domain domain_of(const InputRule& rule, Type type, const Scope& scope);

/// Whether the task's `generate` amends the input, and so alone knows its domain.
bool is_generated(const Task& task, const std::string& input);

/// The floating-point inputs that may hold any value.
Strings unbounded_inputs(const Task& task);

/// Whether an input stays within the task's domain when its sign is flipped.
bool may_negate(const Task& task, const std::string& input);

}  // namespace hone
