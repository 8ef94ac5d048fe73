#include "measure/device_calculator.hpp"

#include "backend/bind.hpp"
#include "base/embedded.hpp"
#include "measure/ceilings.hpp"

namespace hone {
namespace {

constexpr double kCalculationTimeout = 60;

/// A probe that gives a row of results for each row of operands.
template <class Operands, class Results>
class RowProbe {
 public:
  RowProbe(DeviceSession& session, const std::string& file)
      : session_(&session), task_(make_task()), kernel_(parse_kernel(*task_, file, file, shipped(file))) {}

  bool can_run() const { return incompatibility(*kernel_, session_->info()).empty(); }

  std::vector<Results> operator()(const std::vector<Operands>& operands) const {
    const Shape shape = {{"rows", std::ssize(operands)}};
    std::vector<Results> results(operands.size());
    Arena& arena = session_->kernel_arena();
    const Buffers buffers = {arena.allocate("y", Role::out, Type::f32, results.size() * sizeof(Results) / 4),
                             arena.allocate("x", Role::in, Type::f32, operands.size() * sizeof(Operands) / 4)};
    const std::shared_ptr<DeviceLock> lock = session_->lock();
    session_->device().upload(buffers[1].data(), operands.data(), buffers[1].size());
    Program program(task_, kernel_, Params(), session_->info(), session_->builders());
    const std::variant<Call, Rejection> bound = program.call_at(shape, buffers, arena);
    if (const auto* rejection = std::get_if<Rejection>(&bound)) fail(*rejection);
    const Call& call = std::get<Call>(bound);
    const std::shared_ptr<Worker> worker = session_->worker_for(kernel_->runs_host_code());
    std::optional<Rejection> rejection = worker->prepare(call, kCalculationTimeout);
    if (!rejection) rejection = session_->run(*worker, call, Clocking::none, kCalculationTimeout).rejection;
    if (rejection) fail(*rejection);
    session_->device().download(results.data(), buffers[0].data(), buffers[0].size());
    return results;
  }

 private:
  static TaskRef make_task() {
    Task task{{.axes = {{.name = "rows"}}}};
    for (const std::string& text : {fmt::format("out f32 y[rows, {}]", sizeof(Results) / 4),
                                    fmt::format("in f32 x[rows, {}]", sizeof(Operands) / 4), std::string("i32 rows")})
      task.arguments.push_back(parse_argument(text, {}, {}));
    return std::make_shared<Task>(std::move(task));
  }

  [[noreturn]] static void fail(const Rejection& rejection) {
    throw MachineFault("cannot probe its numerics: " + rejection.reason);
  }

  DeviceSession* session_;
  TaskRef task_;
  KernelRef kernel_;
};

}  // namespace

Calculator calculator_of(DeviceSession& session) {
  const std::string& backend = session.info().backend;
  Calculator calculator{
      RowProbe<ScalarOperands, ScalarResults>(session, probe_file({.file = "arithmetic"}, backend).value())};
  if (const std::optional<std::string> file = probe_file({.file = "dot_products"}, backend)) {
    if (const RowProbe<DotOperands, DotResults> probe(session, *file); probe.can_run()) calculator.dot_products = probe;
  }
  return calculator;
}

}  // namespace hone
