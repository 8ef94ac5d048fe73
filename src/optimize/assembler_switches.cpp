#include "optimize/assembler_switches.hpp"

#include <algorithm>

#include "base/interrupt.hpp"
#include "kernel/source_text.hpp"

namespace hone {
namespace {

constexpr std::size_t kTrialsToVary = 2;

/// A smaller gain on one screen may be noise, and is not worth a flag in the winner's build.
constexpr double kLeastGain = 1.02;

struct AssemblerSwitch {
  std::string flag;
  std::string macro;
  Strings values;
};

const std::vector<AssemblerSwitch> kSwitches = {
    {"-Xptxas=--register-usage-level", "REGISTER_USAGE_LEVEL", {"2", "8", "10"}},
    {"-maxrregcount", "REGISTER_LIMIT", {"32", "64", "128", "255"}}};

bool has_switch(const Kernel& kernel, const AssemblerSwitch& one) {
  return join(kernel.flags.options).find(one.flag) != std::string::npos ||
         kernel.source.find(one.macro) != std::string::npos;
}

KernelRef with_switch(const Task& task, const Kernel& kernel, const AssemblerSwitch& one) {
  const fs::path& file = kernel.files.front();
  return parse_kernel(task, one.macro / fs::path(kernel.name).relative_path(),
                      file.parent_path() / ("switched_" + file.filename().string()),
                      fmt::format("{0}\n// hone: tune {1} = {2}\n// hone: flags {3}={1}\n", source_to_show(kernel),
                                  one.macro, join(one.values), one.flag));
}

struct SwitchTrial {
  KernelRef kernel;
  double to_beat_us;
  std::future<Evaluation> evaluation;
};

}  // namespace

void try_assembler_switches(Evaluator& evaluator, Request request, SearchOutcome& outcome,
                            const OnProgress& on_progress) {
  if (outcome.stop == Stop::near_limit || asked_to_wrap_up()) return;
  request.depth = Depth::screen;
  request.with_limit = false;
  std::vector<SwitchTrial> attempts;
  for (std::size_t i = 0; i < std::min(kTrialsToVary, outcome.best.size()); ++i) {
    const auto& [kernel, result] = outcome.best[i];
    const double own_us = score_of(result, request.targets);
    const bool is_near_best = own_us <= 1.1 * score_of(outcome.best.front().result, request.targets);
    if (kernel->language != Language::cuda || kernel->files.empty() || !is_near_best || own_us > kSlowestToRetimeUs)
      continue;
    request.cutoffs_us.clear();
    for (const Timing& timing : result.timings) request.cutoffs_us.push_back(1.1 * timing.time_us.value);
    for (const AssemblerSwitch& one : kSwitches) {
      if (has_switch(*kernel, one)) continue;
      const KernelRef varied = with_switch(*request.task, *kernel, one);
      for (const std::string& value : one.values) {
        request.candidates = {{varied, result.params}};
        request.candidates.front().params.value().push_back({one.macro, value});
        attempts.push_back({varied, own_us / kLeastGain, evaluator.submit(request)});
      }
    }
  }
  if (!attempts.empty()) on_progress("trying the assembler's switches");
  for (SwitchTrial& attempt : attempts) {
    const Result result = attempt.evaluation.get().results.front();
    if (result.passed() && score_of(result, request.targets) < attempt.to_beat_us)
      outcome.rank({attempt.kernel, result}, request.targets);
  }
}

}  // namespace hone
