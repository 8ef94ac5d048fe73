#pragma once

#include <cstdio>

#include "base/home.hpp"
#include "cli/options.hpp"
#include "report/progress.hpp"
#include "report/summary.hpp"

namespace hone {

/// What every command needs: the options, the home folder, the store and the progress line.
class Session {
 public:
  explicit Session(Options options);

  const Options options;
  const Home home;
  Store store;
  ProgressLine progress;

  /// `task_folder`, if there is one, is open to compilers and kernels.
  EvaluatorSettings evaluator_settings(const fs::path& task_folder);

  /// Prints the warnings on standard error and the summary on standard output.
  template <class Summary>
  void print(const Summary& summary, const Strings& warnings = {}) {
    progress.clear();
    for (const std::string& warning : warnings) warn(warning);
    std::fputs((options.json ? as_json(summary) : as_text(summary)).c_str(), stdout);
    if (std::fflush(stdout) != 0) fail_with_errno("write the results");
  }
};

}  // namespace hone
