#include "measure/limit.hpp"

#include <algorithm>

#include "generator/product.hpp"
#include "task/task_formula.hpp"

namespace hone {
namespace {

std::string bandwidth_for(const Task& task, const Shape& shape, bool warm, const DeviceInfo& device) {
  double read = 0;
  double written = 0;
  double held = 0;
  for (const Argument& tensor : task.tensors()) {
    const double bytes = byte_count(tensor, task.scope_at(shape));
    read += tensor.is_input() ? bytes : 0;
    written += tensor.is_output() ? bytes : 0;
    held += bytes;
  }
  if (warm && held <= static_cast<double>(device.cache_bytes)) return "cache";
  if (read > 4 * written) return "read";
  if (written > 4 * read) return "write";
  const double in_place = read + written - held;
  return 2 * in_place > written && probe_file(*find_named(probes(), "update"), device.backend) ? "update" : "copy";
}

const char* plain_rate_for(const Task& task) { return task.precision == "f64" ? "f64" : "f32"; }

/// A ceiling, and how many of its operations stand for one of the task's.
struct Arithmetic {
  std::string ceiling;
  double cost = 1;
};

bool multiplies_matrices(const Task& task) {
  try {
    return std::ranges::any_of(formula_of(task).assignments,
                               [](const Assignment& line) { return has_product(line.value, line.indices); });
  } catch (const BadInput&) {
    return false;
  }
}

/// The tensor cores' rates that the task's inputs and precision allow, the fastest first.
std::vector<Arithmetic> tensor_rates_for(const Task& task) {
  if (task.precision == "f64") return {{"f64_tensor"}};
  static const std::map<std::string, int> kBytes = {{"f16", 2}, {"bf16", 2}, {"e4m3", 1}, {"e5m2", 1}};
  int narrowest = kBytes.contains(task.precision) ? kBytes.at(task.precision) : 4;
  for (const Argument& argument : task.arguments) {
    if (argument.is_input() && is_floating(argument.type)) narrowest = std::min(narrowest, size_of(argument.type));
  }
  if (narrowest == 1) return {{"fp8"}, {"bf16"}};
  if (narrowest == 2) return {{"bf16"}};
  if (task.precision == "tf32") return {{"tf32"}};
  // Three products of f16 parts have the accuracy of one in f32.
  return multiplies_matrices(task) ? std::vector<Arithmetic>{{"bf16", 3}} : std::vector<Arithmetic>();
}

}  // namespace

Limit limit_of(const Task& task, const Shape& shape, bool warm, Ceilings& ceilings, const Scope& sums) {
  return limit_of(
      task, shape, warm, ceilings.device(), [&](const std::string& name) { return ceilings.rate(name); }, sums);
}

Limit limit_of(const Task& task, const Shape& shape, bool warm, const DeviceInfo& device, const RateOf& rate_of,
               const Scope& sums) {
  Limit limit{
      .bytes = task.bytes_at(shape, sums), .flops = task.flops_at(shape), .bytes_vary = !task.summed_inputs().empty()};
  const auto time_us = [&](const std::string& ceiling, double work) {
    return work / rate_of(ceiling).value_or(infinity()) * 1e6;
  };
  const auto raise = [&](const std::string& ceiling, double work) {
    if (time_us(ceiling, work) <= limit.time_us) return;
    limit.time_us = time_us(ceiling, work);
    limit.ceiling = ceiling;
  };
  raise("launch", 1);
  const std::string bandwidth = bandwidth_for(task, shape, warm, device);
  raise(bandwidth, limit.bytes);
  // A stream takes time to reach its full speed and to drain, which a short copy shows.
  if (!warm && limit.ceiling == bandwidth && rate_of("short_copy")) {
    const double bytes = std::min<double>(limit.bytes, kShortCopyBytes);
    limit.time_us += std::max(0.0, time_us("short_copy", bytes) - time_us("copy", bytes));
  }

  // Tensor cores take seconds to measure, and cannot bind where even the plain units would not.
  Arithmetic arithmetic{plain_rate_for(task)};
  const auto time_of = [&](const Arithmetic& way) { return time_us(way.ceiling, way.cost * limit.flops); };
  if (limit.flops <= 0 || time_of(arithmetic) <= limit.time_us) return limit;
  for (const Arithmetic& tensor : tensor_rates_for(task)) {
    if (!rate_of(tensor.ceiling)) continue;
    if (time_of(tensor) < time_of(arithmetic)) arithmetic = tensor;
    break;
  }
  raise(arithmetic.ceiling, arithmetic.cost * limit.flops);
  return limit;
}

void prefetch_limit(const Task& task, const Shape& shape, bool warm, Ceilings& ceilings) {
  ceilings.prefetch("launch");
  if (!warm && probe_file(*find_named(probes(), "short_copy"), ceilings.device().backend)) {
    ceilings.prefetch("short_copy");
    ceilings.prefetch("copy");
  }
  ceilings.prefetch(bandwidth_for(task, shape, warm, ceilings.device()));
  if (task.flops) ceilings.prefetch(plain_rate_for(task));
}

void score_against_baselines(Result& result, const std::vector<Result>& baselines) {
  for (Timing& timing : result.timings) {
    double rival_us = infinity();
    for (const Result& baseline : baselines) {
      for (const Timing& theirs : baseline.timings) {
        if (baseline.device == result.device && theirs.axes == timing.axes)
          rival_us = std::min(rival_us, theirs.time_us.value);
      }
    }
    // The score has no meaning if the baseline is at the limit already.
    if (!timing.limit || !is_finite(rival_us) || rival_us <= timing.limit->time_us) continue;
    const double limit_us = timing.limit->time_us;
    timing.sol_score = 1 / (1 + std::max(0.0, timing.time_us.value - limit_us) / (rival_us - limit_us));
  }
}

}  // namespace hone
