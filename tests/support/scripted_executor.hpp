// A device for tests of all that lies above the judge. It builds and runs nothing: a kernel states its time and its
// verdict in macros, which are expressions over its axes, its params, `depth` (0 at a screen, 2 at the gate),
// `register_limit` (0 without one) and `beside_baseline` (1 in the finals of a task that has one).
//
//   #define TIME_US PAUSE + n       without it, 10
//   #define IS_WRONG depth == 2     without it, 0
//   #define HANGS 1                 until hone is interrupted
//
// The limit is a microsecond for every 16,000 bytes.
#pragma once

#include "evaluator/executor.hpp"

namespace hone {

/// The first argument with which this program acts as hone on that device.
inline constexpr std::string_view kScriptedArgument = "--as-scripted-hone";

std::unique_ptr<Executor> open_scripted_executor(const DeviceInfo& device, const ResultCache& cache,
                                                 const EvaluatorSettings& settings);

}  // namespace hone
