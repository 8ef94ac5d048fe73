#include "judge/run_under_tool.hpp"

#include <algorithm>

#include "judge/kernel_buffers.hpp"

namespace hone {

std::string run_under_tool(Worker& worker, Program& program, const std::vector<Shape>& shapes, DeviceSession& session,
                           Oracle& oracle, double timeout_s) {
  constexpr double kSecondsToStart = 60;
  timeout_s = program.first_timeout(timeout_s);
  try {
    for (const Shape& shape : shapes) {
      const CaseRef inputs = oracle.case_at(shape, mildest());
      KernelBuffers kernel_buffers(session, oracle, shape);
      const std::variant<Call, Rejection> bound =
          program.call_at(shape, kernel_buffers.tensors(), session.kernel_arena());
      if (const auto* rejection = std::get_if<Rejection>(&bound)) return rejection->reason;
      const Call& call = std::get<Call>(bound);
      kernel_buffers.stage(inputs, call.buffers, 0);
      std::optional<Rejection> rejection = worker.prepare(call, std::max(timeout_s, kSecondsToStart));
      if (!rejection) rejection = session.run(worker, call, Clocking::none, timeout_s).rejection;
      if (rejection) return rejection->reason;
    }
    return "";
  } catch (const MachineFault& fault) {
    return fault.what();
  }
}

}  // namespace hone
