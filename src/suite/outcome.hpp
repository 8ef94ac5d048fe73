#pragma once

#include "rewrite/spending.hpp"
#include "trial/json.hpp"

namespace hone {

/// What a suite found for one task.
struct TaskOutcome {
  std::string name;
  std::string path;
  std::string group;
  /// As `--type` takes them, the defaults too.
  Strings types;
  std::uint64_t seed = 0;

  /// That of `best`; or else `missing`, `bad_task` or `error`.
  std::string verdict;
  std::string reason;
  /// The fastest candidate that was confirmed, or else one that was rejected.
  std::optional<Result> best;
  /// Timed beside it, or only screened if it is slow.
  std::optional<Result> plain;
  double plain_timeout_s = 0;
  std::vector<Result> baselines;
  /// The fastest screen of each candidate, the fastest first.
  std::vector<Result> screens;
  /// One for each other kernel and verdict.
  std::vector<Result> rejected;

  /// Only for a problem with fixed shapes: `best` and then the problem's own model, under KernelBench's test.
  std::vector<Result> allclose;

  /// Only with a model.
  struct Rewriting {
    std::size_t rounds = 0;
    Tokens tokens;
    /// Why the rounds ended, and whether that leaves any for `--resume`.
    std::string stop;
    bool is_finished = false;
    /// The best kernel, as a file to keep.
    std::string source;
  };
  std::optional<Rewriting> rewriting;

  Strings warnings;
  std::size_t trials = 0;
  double seconds = 0;
  /// It comes from the store.
  bool resumed = false;

  bool passed() const { return best && best->passed(); }
};

Json to_json(const TaskOutcome& outcome);

/// Throws unless it is such a record.
TaskOutcome read_outcome(const Json& json);

/// Nothing if the text is not such a record.
std::optional<TaskOutcome> parse_outcome(std::string_view text);

}  // namespace hone
