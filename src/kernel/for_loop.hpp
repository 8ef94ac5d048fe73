// The `for` and `end` lines, which repeat the steps of a kernel or the stages of a reference.
#pragma once

#include <optional>

#include "expression/expression.hpp"

namespace hone {

/// `row < rows`.
struct Index {
  std::string name;
  Expression extent;
};

Index parse_index(Scanner& in);

/// `for layer < layers`. The steps from `first` up to `end` run once for each value of the index.
struct ForLoop : Index {
  std::size_t first = 0;
  /// Unset until its `end` line has been read.
  std::optional<std::size_t> end;
};

/// Those of one file, in order. They do not nest.
class ForLoops {
 public:
  /// For a `for` line and an `end` line, which follow so many steps.
  void open(Scanner& in, std::size_t steps);
  void close(const Location& where, std::size_t steps);

  /// Throws `BadInput` if one lacks its `end`, has an index that is `taken`, or counts with more than the `numbers`.
  void check(const Strings& numbers, const Strings& taken) const;

  const std::vector<ForLoop>& all() const { return loops_; }

  /// The loop that holds the step at this place, or null.
  const ForLoop* around(std::size_t step) const;

  /// The `numbers`, and the index that this step can use.
  Strings with_index(Strings numbers, std::size_t step) const;

  /// Calls `visit(a step's place, the scope with its loop's index)` in the order of a run.
  void unroll(std::size_t steps, const Scope& scope, const std::function<void(std::size_t, const Scope&)>& visit) const;

 private:
  std::vector<ForLoop> loops_;
};

}  // namespace hone
