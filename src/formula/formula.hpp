// Tensor arithmetic over a task's axes. docs/formulas.md describes the text.
#pragma once

#include "formula/term.hpp"
#include "interface/interface.hpp"

namespace hone {

/// A running result along an assignment's last index.
struct Scan {
  std::string reducer;
  /// It starts at the end.
  bool is_reversed = false;
};

/// `tensor[indices] = value`. A reduction is always a whole value, and so has an assignment of its own.
struct Assignment {
  /// An output of the task, or a name that nothing else has.
  std::string name;
  /// An intermediate value has f64, i64 or bool, which stand for its kind.
  Type type = Type::f64;
  Terms indices;
  Term value;
  std::optional<Scan> scan;
  bool is_output = false;
  /// It must lie in memory, as an `inout` tensor or a copy of one does.
  bool is_kept = false;
  /// A reduction with indices on which it does not depend, so that each row of a later one finds it for itself.
  bool is_repeated = false;

  Term element(Terms subscripts) const { return element_of(name, type, std::move(subscripts)); }
};

/// Of an intermediate value.
Assignment assignment_of(const std::string& name, const Terms& indices, const Term& value);

struct Formula {
  static constexpr std::size_t kMostAssignments = 1000;
  static constexpr std::size_t kMostIndices = 12;
  static constexpr int kDeepestValue = 200;

  std::string file;
  /// Each reads only the task's inputs and those before it. All subscripts are within their extents.
  std::vector<Assignment> assignments;
  /// Of the task's tensors.
  std::map<std::string, Terms> extents;
  /// The `require` lines: the formula is right only where they hold.
  std::vector<Expression> requirements;
};

/// Throws `BadInput` with the line and a remedy. A subscript that leaves its tensor at one of the `shapes` is an
/// error, unless a condition guards it.
Formula parse_formula(const std::string& text, const std::string& file, const TaskInterface& task,
                      const std::vector<Shape>& shapes);

}  // namespace hone
