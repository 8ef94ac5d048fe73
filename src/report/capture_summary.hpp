#pragma once

#include <optional>

#include "capture/recorded_run.hpp"
#include "report/init_summary.hpp"

namespace hone {

struct CaptureSummary {
  std::vector<KernelTime> kernels;
  std::optional<InitSummary> task;
};

std::string as_text(const CaptureSummary& summary);
std::string as_json(const CaptureSummary& summary);

}  // namespace hone
