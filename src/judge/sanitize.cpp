#include "judge/sanitize.hpp"

#include <algorithm>

namespace hone {
namespace {

/// Runs every shape, and returns why it could not, or "".
std::string run_watched(Worker& worker, Program& program, const std::vector<Shape>& shapes, Site& site, Oracle& oracle,
                        double timeout_s) {
  try {
    for (const Shape& shape : shapes) {
      const CaseRef inputs = oracle.case_at(shape, distributions().front());
      Frame frame(site, oracle, shape);
      const std::variant<Call, Rejection> bound = program.call_at(shape, frame.tensors(), site.kernel_arena());
      if (const auto* rejection = std::get_if<Rejection>(&bound)) return rejection->reason;
      const Call& call = std::get<Call>(bound);
      frame.stage(inputs, call.buffers, 0);
      std::optional<Rejection> rejection = worker.prepare(call, timeout_s);
      if (!rejection) rejection = site.run(worker, call, Clocking::none, timeout_s).rejection;
      if (rejection) return rejection->reason;
    }
    return "";
  } catch (const MachineFault& fault) {
    return fault.what();
  }
}

}  // namespace

void sanitize(Contestant& contestant, const TaskRef& task, const std::vector<Shape>& shapes, Site& site, Oracle& oracle,
              double timeout_s) {
  Result& result = contestant.result;
  const std::vector<Sanitizer> tools = site.backend().sanitizers();
  if (tools.empty()) {
    result.not_checked.push_back(
        fmt::format("races and near misses of a buffer's bounds: there is no sanitizer for {}", site.info().id));
    return;
  }
  // With line numbers, a finding points into the source.
  auto kernel = std::make_shared<Kernel>(contestant.program().kernel());
  kernel->flags.options.emplace_back("-lineinfo");
  Program program(task, kernel, result.params, site.info(), site.builders());
  for (const Shape& shape : shapes) program.prefetch(shape);
  std::vector<std::shared_ptr<Worker>> workers(tools.size());
  std::ranges::transform(tools, workers.begin(), [&](const Sanitizer& tool) { return site.sanitized_worker(tool); });

  for (std::size_t i = 0; i < tools.size() && contestant.standing(); ++i) {
    const std::string obstacle = run_watched(*workers[i], program, shapes, site, oracle, timeout_s);
    const std::string output = printable(workers[i]->dismiss());
    if (const std::string finding = tools[i].first_finding(output); !finding.empty()) {
      contestant.reject({Verdict::violation, fmt::format("{} reports: {}", tools[i].name, finding), output});
    } else if (obstacle.empty()) {
      result.checked.push_back(fmt::format("{} at {}", tools[i].name, count_of(shapes.size(), "size")));
    } else {
      result.not_checked.push_back(fmt::format("{}, which did not finish: {}", tools[i].name, obstacle));
    }
  }
}

}  // namespace hone
