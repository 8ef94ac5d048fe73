// What it takes to run a kernel, resolved once. A worker runs a plan (backend/bind.hpp), an export prints it as C
// (export/steps.hpp), and the Python package is given it as JSON (export/description.hpp).
#pragma once

#include "kernel/params.hpp"

namespace hone {

/// The alignment of every buffer in a check, in bytes, and so one at which any kernel that passed is right.
inline constexpr int kFullAlignment = 256;

/// A kernel's `hone:` lines with its params in place. Every expression has its type, and every operand its kind. Only
/// the axes, the scalars, `SM_COUNT` and the loops' indices are still open.
struct LaunchPlan {
  struct Operand {
    /// A `scalar` is one of the task's, passed as it is. Any other expression is a `number`.
    enum class Kind { buffer, tensor_map, stream, null, scalar, number, structure };

    Kind kind = Kind::number;
    /// As written. For all but a number it is a name.
    Expression value;
    /// A scalar's.
    Type type = Type::i64;
    std::optional<TensorMap> map;
    /// The elements from a buffer's start to the pointer.
    std::optional<Expression> offset;
    /// A structure's.
    std::vector<Operand> members;

    const std::string& name() const { return value.text(); }
  };

  /// A `Step` with its arguments resolved.
  struct Call : Step {
    std::vector<Operand> operands;
  };

  Params params;
  /// The params' values, the words among any tuned values, and the `define`d macros that follow from them alone.
  Scope constants;
  /// All `define`d macros, each of which may use those before it.
  std::vector<Definition> defines;
  std::vector<Expression> requirements;
  std::vector<Argument> scratch;
  std::vector<Call> steps;
  ForLoops loops;
  /// Each tensor must start on a multiple of this many bytes, and of the size of its elements.
  int alignment = kFullAlignment;

  /// What the plan's expressions see. `sizes` holds the axes and scalars. Throws `BadInput` if a macro has no value.
  Scope scope_at(Scope sizes, int processors) const;

  /// The requirement that excludes these sizes, or null.
  const Expression* excludes(const Scope& sizes, int processors) const;

  /// The params and the `define`d macros: all that tells one build of the kernel from another.
  Params macros_at(const Scope& scope) const;

  /// The requirements that depend on the sizes or the device.
  std::vector<Expression> size_requirements() const;

  bool has_step(Step::Kind kind) const;

  /// One of the task's tensors, or scratch.
  const Argument& buffer_named(const TaskInterface& task, const std::string& name) const;
};

LaunchPlan make_plan(const TaskInterface& task, const Kernel& kernel, const Params& params,
                     int alignment = kFullAlignment);

/// A number as a macro's value. A real one always has a decimal point.
std::string macro_text(const Number& value);

}  // namespace hone
