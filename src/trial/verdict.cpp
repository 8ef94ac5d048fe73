#include "trial/verdict.hpp"

#include <array>

namespace hone {
namespace {

constexpr std::array kVerdictNames = {"pass",    "wrong",     "build_error", "crash",
                                      "timeout", "violation", "unsupported", "error"};

}  // namespace

std::string to_string(Verdict verdict) { return kVerdictNames[static_cast<std::size_t>(verdict)]; }

std::optional<Verdict> parse_verdict(std::string_view name) {
  for (std::size_t i = 0; i < kVerdictNames.size(); ++i) {
    if (kVerdictNames[i] == name) return static_cast<Verdict>(i);
  }
  return std::nullopt;
}

}  // namespace hone
