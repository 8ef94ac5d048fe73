#include "support/scripted_executor.hpp"

#include <unistd.h>

#include "backend/bind.hpp"
#include "base/interrupt.hpp"
#include "constraints/default_params.hpp"
#include "optimize/leaderboard.hpp"
#include "source/outline.hpp"

namespace hone {
namespace {

double scripted_value(const Kernel& kernel, const std::string& macro, const Scope& scope, double otherwise) {
  const Outline outline = outline_of(kernel.source);
  const MacroDefinition* script = find_named(outline.macros, macro);
  return script != nullptr ? to_real(Expression::parse(script->value, {kernel.name}).natural(scope)) : otherwise;
}

Limit scripted_limit(const Task& task, const Shape& shape) {
  return {task.bytes_at(shape) / 16'000, "copy", task.bytes_at(shape), task.flops_at(shape)};
}

Interval exactly(double value) { return {value, value, value}; }

template <class Value>
std::future<Value> ready(Value value) {
  std::promise<Value> promise;
  promise.set_value(std::move(value));
  return promise.get_future();
}

class ScriptedExecutor : public Executor {
 public:
  ScriptedExecutor(DeviceInfo device, const ResultCache& cache) : device_(std::move(device)), cache_(cache) {}

  std::future<Evaluation> submit(Request request, std::optional<Evaluation> known, const std::stop_token& /*withdrawn*/,
                                 std::function<void()> on_done) override {
    Evaluation evaluation = known.value_or(Evaluation());
    for (std::size_t i = evaluation.results.size(); i < request.candidates.size(); ++i) {
      Result& result = evaluation.results.emplace_back(judge(request, request.candidates[i]));
      if (i > 0) compare(result, evaluation.results.front(), request);
    }
    if (!known) cache_.record(request, evaluation, {cache_.key_of(request)});
    add_limits(evaluation, limits(request).get());
    if (on_done) on_done();
    return ready(evaluation);
  }

  std::future<std::vector<Limit>> limits(Request request) override {
    std::vector<Limit> found;
    for (const Target& target : request.targets) found.push_back(scripted_limit(*request.task, target.shape));
    return ready(found);
  }

  void build_ahead(const Request& /*request*/, const std::stop_token& /*withdrawn*/) override {}
  std::future<Profile> profile(Request /*request*/) override { return ready(Profile()); }
  std::future<std::map<std::string, double>> ceilings(bool /*again*/) override {
    return ready(std::map<std::string, double>{{"copy", 16e9}});
  }
  std::vector<DeviceInfo> devices() const override { return {device_}; }
  Effort effort() const override { return {}; }
  std::size_t capacity() const override { return 2; }

 private:
  Result judge(const Request& request, const Candidate& candidate) const {
    const Kernel& kernel = *candidate.kernel;
    Result result{.kernel = kernel.name, .device = device_.id, .checked = {"its script"}};
    const auto rejected = [&](Verdict verdict, const std::string& reason) {
      result.verdict = verdict;
      result.reason = reason;
      result.timings.clear();
      return result;
    };
    if (!kernel.problem.empty()) return rejected(Verdict::build_error, kernel.problem);
    if (const std::string obstacle = incompatibility(kernel, device_); !obstacle.empty())
      return rejected(Verdict::unsupported, obstacle);
    try {
      result.params =
          candidate.params ? *candidate.params : default_params(*request.task, kernel, {request.targets[0].shape});
    } catch (const BadInput& error) {
      return rejected(Verdict::build_error, error.what());
    }
    const LaunchPlan plan = make_plan(*request.task, kernel, result.params);
    result.whole_domain = plan.size_requirements().empty();
    for (const Target& target : request.targets) {
      Scope scope = plan.scope_at(request.task->scope_at(target.shape), device_.processors);
      scope["beside_baseline"] = request.candidates.back().is_baseline ? 1 : 0;
      scope["register_limit"] = scope.contains("REGISTER_LIMIT") ? scope["REGISTER_LIMIT"] : Number(0);
      scope["depth"] = static_cast<int>(request.depth);
      for (; scripted_value(kernel, "HANGS", scope, 0) != 0; usleep(1000)) heed_interrupt();
      if (scripted_value(kernel, "IS_WRONG", scope, 0) != 0) return rejected(Verdict::wrong, "y[0] is off by one");
      const double time_us = scripted_value(kernel, "TIME_US", scope, 10);
      result.too_slow = time_us > 1e6 * request.timeout_s;
      if (result.too_slow) return rejected(Verdict::timeout, "one run took too long");
      if (request.timed)
        result.timings.push_back({.axes = target.shape,
                                  .time_us = exactly(time_us),
                                  .samples = 9,
                                  .limit = scripted_limit(*request.task, target.shape),
                                  .warm = request.warm});
    }
    return result;
  }

  static void compare(Result& result, const Result& first, const Request& request) {
    if (first.timings.empty() || result.timings.empty()) return;
    result.speedup = {first.kernel, exactly(score_of(first, request.targets) / score_of(result, request.targets))};
    for (std::size_t i = 0; i < result.timings.size(); ++i)
      result.timings[i].speedup = first.timings[i].time_us.value / result.timings[i].time_us.value;
  }

  DeviceInfo device_;
  const ResultCache& cache_;
};

}  // namespace

std::unique_ptr<Executor> open_scripted_executor(const DeviceInfo& device, const ResultCache& cache,
                                                 const EvaluatorSettings& /*settings*/) {
  return std::make_unique<ScriptedExecutor>(device, cache);
}

}  // namespace hone
