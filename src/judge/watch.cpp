#include "judge/watch.hpp"

#include "judge/frame.hpp"

namespace hone {

std::string run_watched(Worker& worker, Program& program, const std::vector<Shape>& shapes, Site& site, Oracle& oracle,
                        double timeout_s) {
  timeout_s = program.first_timeout(timeout_s);
  try {
    for (const Shape& shape : shapes) {
      const CaseRef inputs = oracle.case_at(shape, mildest());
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

}  // namespace hone
