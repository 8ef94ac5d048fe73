#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hone {

enum class Verdict {
  pass,
  wrong,
  build_error,
  crash,
  timeout,
  /// It broke a rule: it wrote where it must not, or is not repeatable where the task demands that.
  violation,
  /// It cannot run on this device or at a target shape.
  unsupported,
  /// The machine's fault, never the kernel's.
  error,
};

std::string to_string(Verdict verdict);
std::optional<Verdict> parse_verdict(std::string_view name);

/// Any verdict but `pass`, and why.
struct Rejection {
  Verdict verdict = Verdict::wrong;
  /// One sentence that says what to fix.
  std::string reason;
  /// What the compiler or the kernel printed.
  std::string log;
};

}  // namespace hone
