// A function's parameters as a task's arguments.
#pragma once

#include "init/own_reference.hpp"
#include "interface/argument.hpp"

namespace hone {

struct SketchedArgument {
  std::string name;
  Role role = Role::scalar;
  /// One of hone's types, or `kUnknown`.
  std::string type;
  Strings extents;
  /// A scalar's value; "" makes it an axis.
  std::string value;
  /// An input's entry under `[inputs]`, as TOML spells it, or "".
  std::string rule;

  bool is_axis() const { return role == Role::scalar && value.empty(); }
};

/// As `args` has it.
std::string to_string(const SketchedArgument& argument);

struct SketchedSignature {
  std::vector<SketchedArgument> arguments;
  /// What to call the function with: their names, and `stream` where it takes one.
  Strings operands;
  /// The same as a list, with braces around the members of each struct.
  std::string call;
  /// The macros that are part of a shape, and so must not be tuned.
  Strings size_macros;
  /// The macros that stand among the operands for a launcher's sizes of blocks.
  Strings block_sizes;
  /// See `Indexing`.
  std::string rows_of_blocks;
};

/// The names that may bound an index in the function.
Strings sizes_in(const Item& function, const SourceFile& outline);

/// Throws `BadInput` for a parameter that is neither a number nor a pointer to numbers.
SketchedSignature sketch_signature(const Item& function, const SourceFile& outline, const OwnReference* reference,
                                   const Location& where);

}  // namespace hone
