#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kernel/params.hpp"
#include "trial/note.hpp"
#include "trial/timeline.hpp"
#include "trial/verdict.hpp"

namespace hone {

/// An estimate and its 95% interval.
struct Interval {
  double value = 0;
  double low = 0;
  double high = 0;
};

/// The least time that the hardware allows for a task at one shape.
struct Limit {
  double time_us = 0;
  /// The ceiling that binds.
  std::string ceiling;
  double bytes = 0;
  double flops = 0;
  /// The bytes depend on the inputs that were timed.
  bool bytes_vary = false;
};

struct Timing {
  Shape axes;
  /// The median.
  Interval time_us;
  int samples = 0;
  /// A screen has it only if the request is `with_limit`.
  std::optional<Limit> limit;
  std::optional<double> speedup;
  bool warm = false;
  /// 0.5 at the fastest baseline's time, and 1 at the limit.
  std::optional<double> sol_score;
  std::optional<double> joules;
  /// Both only from a confirm. The share is that of the device's work which a library's kernels did, if it is known.
  Timeline timeline;
  std::optional<double> library_share;
};

struct Speedup {
  std::string over;
  /// The weighted geometric mean over the shapes.
  Interval ratio;
};

/// The first wrong element of an output.
struct Mismatch {
  std::string output;
  std::vector<std::int64_t> index;
  double got = 0;
  double expected = 0;
  double allowed = 0;
  std::uint64_t wrong_count = 0;
  std::uint64_t element_count = 0;
};

/// The worst differences from the reference, in any element of any output.
struct Errors {
  double absolute = 0;
  /// Over the true value, or over the allowed error where that is larger.
  double relative = 0;
  /// Over the allowed error. Above 1, an element is wrong.
  double of_allowed = 0;

  void merge(const Errors& other) {
    *this = {std::max(absolute, other.absolute), std::max(relative, other.relative),
             std::max(of_allowed, other.of_allowed)};
  }
};

/// The inputs on which a kernel failed. With the seed, they can be made again.
struct Failure {
  Shape axes;
  std::string distribution;
  std::uint64_t seed = 0;
  std::optional<Mismatch> mismatch;
  /// The task's `precision` under which the kernel would pass, or "".
  std::string passing_precision;
  /// The command line that repeats it. The command that shows the result fills it in.
  std::string command;
};

/// What the reason of a failure with a `passing_precision` ends in.
inline std::string precision_advice(const std::string& precision) {
  return ", and would pass with `precision = \"" + precision + "\"`";
}

/// All that is known about one candidate.
struct Result {
  std::string kernel;
  Params params;
  std::string device;
  /// The machine that has the device, if a worker judged the kernel.
  std::string host;
  Verdict verdict = Verdict::pass;
  std::string reason;
  std::string log;
  std::optional<Failure> failure;
  /// Of a wrong kernel, on the inputs of its failure. Otherwise `of_allowed` covers all inputs, and the other two the
  /// kind on which kernels are timed. Nothing if no elements were compared, as where the task has a `check`.
  std::optional<Errors> errors;

  std::vector<Timing> timings;
  std::optional<Speedup> speedup;

  Strings checked;
  Notes not_checked;
  Notes notes;
  /// For a Python kernel, the device kernels that it launched; on a CPU, PyTorch's operators that computed.
  Strings ran;
  /// Whether equal inputs gave equal bits, if any inputs were run twice.
  std::optional<bool> repeatable;
  /// False if its `require` lines exclude sizes that the task allows.
  bool whole_domain = true;
  /// It timed out at a target shape, having been right at every smaller size.
  bool too_slow = false;
  /// From the gate: see `LaunchPlan::alignment`.
  std::optional<int> alignment;

  bool passed() const { return verdict == Verdict::pass; }
  bool was_disturbed() const { return has_kind(notes, Note::Kind::disturbance); }
};

struct Evaluation {
  /// In the order of the request's candidates.
  std::vector<Result> results;
  /// About the task or the machine.
  Strings warnings;
  /// A twin is an earlier trial with other params but the same binary and launches.
  enum class Source { device, store, twin } source = Source::device;
};

}  // namespace hone
