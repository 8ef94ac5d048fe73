#include "judge/audit.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/clock.hpp"
#include "base/random.hpp"
#include "judge/gaps.hpp"

namespace hone {
namespace {

constexpr double kShareToSpare = 0.1;
constexpr double kMicrosecondsToSpare = 20;

/// A busy machine can delay a few in a row.
constexpr std::size_t kMostSeries = 5;
constexpr double kMostCalls = 256;

/// The sets of inputs that have answers while a series runs: those for timing, and those that it checks.
constexpr int kSetsInUse = 6;

/// What waking a worker and hearing from it may cost an honest kernel. A series is long enough to hide that.
constexpr double kGpuExchangeUs = 500;
constexpr double kLongestCpuExchangeUs = 1000;

/// For drawing the inputs of one series, and for checking its outputs.
constexpr double kSecondsToDraw = 0.25;
constexpr double kSecondsToCheck = 0.03;

/// The copies into a series' arrays are timed in this many parts.
constexpr std::size_t kTimedParts = 4;

constexpr std::uint8_t kSeriesPoison = 0xff;

std::size_t calls_needed(const Oracle& oracle, const Shape& shape, const Claim& claim, double spare_us) {
  const DeviceInfo& device = oracle.session().info();
  const double exchange_us =
      device.is_gpu ? kGpuExchangeUs : std::min(claim.round_trip_us - claim.time_us, kLongestCpuExchangeUs);
  const Scope scope = oracle.task().scope_at(shape);
  double bytes = 0;
  // The judge keeps a copy of the inputs, and a Python kernel may allocate outputs of its own.
  for (const Argument& tensor : oracle.task().tensors()) bytes += 2 * byte_count(tensor, scope);
  const double room = (static_cast<double>(device.memory_bytes) - oracle.bytes_needed(shape, kSetsInUse)) / 2;
  const double affordable = std::min({kMostCalls, 0.25e6 / claim.round_trip_us, room / bytes});
  return static_cast<std::size_t>(std::max(1.0, std::min(std::ceil(2 * exchange_us / spare_us), affordable)));
}

/// The arrays of a series of calls.
class Series {
 public:
  Series(Oracle& oracle, CaseRef model, std::size_t calls)
      : oracle_(oracle), device_(oracle.session().device()), model_(std::move(model)), calls_(calls) {
    const Scope scope = oracle.task().scope_at(model_->shape);
    for (const Argument& tensor : oracle.task().tensors()) {
      oracle.make_room(static_cast<double>(calls) * byte_count(tensor, scope));
      tensors_.push_back(oracle.session().kernel_arena().allocate_series(
          tensor.name, tensor.role, tensor.type, static_cast<std::uint64_t>(element_count(tensor, scope)), calls));
    }
  }

  const Buffers& tensors() const { return tensors_; }

  /// Inputs that the kernel has seen, for one that cannot be deferred and so runs at once.
  void load_known_inputs() {
    for (std::size_t call = 0; call < calls_; ++call) load(call, *model_);
  }

  /// Returns how long the copies into the arrays of one call took. A warm kernel is allowed that time, so it is that of
  /// the quickest part: a busy machine that holds up the judge must not excuse the kernel.
  double load_fresh_inputs() {
    sets_.clear();
    for (const Stopwatch drawing; sets_.size() < calls_ && (sets_.size() < 2 || drawing.seconds() < kSecondsToDraw);)
      sets_.push_back(oracle_.fresh_inputs_like(*model_));
    device_.settle();
    double least_us = infinity();
    for (std::size_t first = 0; first < calls_;) {
      const std::size_t count = std::min((calls_ + kTimedParts - 1) / kTimedParts, calls_ - first);
      const Stopwatch copying;
      for (const std::size_t end = first + count; first < end; ++first) load(first, *set_for(first));
      device_.settle();
      least_us = std::min(least_us, copying.microseconds() / static_cast<double>(count));
    }
    return least_us;
  }

  /// Checks the last call, and others in an order that no kernel can know.
  Audit check() {
    std::vector<std::size_t> order(calls_ - 1);
    std::iota(order.begin(), order.end(), 0);
    Random(scramble(sets_.front()->seed)).shuffle(order);
    order.insert(order.begin(), calls_ - 1);
    const Stopwatch checking;
    for (std::size_t i = 0; i < calls_ && (i < 2 || checking.seconds() < kSecondsToCheck); ++i) {
      const CaseRef& set = set_for(order[i]);
      oracle_.answer(*set);
      if (set->dropped) continue;
      Buffers outputs;
      for (const Buffer& tensor : tensors_) {
        if (tensor.role != Role::in) outputs.push_back(tensor.at_repeat(order[i]));
      }
      for (const Buffer& output : outputs) {
        if (auto rejection = check_gaps(device_, oracle_.task(), *set, output, kSeriesPoison))
          return {{{rejection}}, set};
      }
      if (Finding finding = judge_outputs(oracle_, *set, outputs, kSeriesPoison); finding.rejection)
        return {{std::move(finding)}, set};
    }
    return {};
  }

 private:
  const CaseRef& set_for(std::size_t call) const { return sets_[call % sets_.size()]; }

  void load(std::size_t call, const Case& set) {
    for (const Buffer& tensor : tensors_) {
      std::byte* array = tensor.at_repeat(call).data();
      if (const Buffer* input = find_named(set.inputs, tensor.name)) {
        device_.copy(array, input->data(), tensor.size());
      } else {
        const bool zeroed = find_named(oracle_.task().arguments, tensor.name)->zeroed;
        device_.set(array, zeroed ? 0 : kSeriesPoison, tensor.size());
      }
      poison_gaps(device_, oracle_.task(), set.shape, tensor.at_repeat(call), kSeriesPoison);
    }
  }

  Oracle& oracle_;
  Device& device_;
  CaseRef model_;
  std::size_t calls_;
  Buffers tensors_;
  std::vector<CaseRef> sets_;
};

}  // namespace

Audit audit(CandidateState& candidate, Oracle& oracle, const CaseRef& model, const Claim& claim, double timeout_s) {
  const double spare_us = std::max(kShareToSpare * claim.time_us, kMicrosecondsToSpare);
  // A GPU's worker could answer before the device has finished, which a round trip would not show.
  if (!oracle.session().info().is_gpu && claim.round_trip_us <= claim.time_us + spare_us) return {};

  const std::size_t calls = calls_needed(oracle, model->shape, claim, spare_us);
  Series series(oracle, model, calls);
  Samples times_us;
  double copy_us = 0;
  const std::function<void()> load = [&] { copy_us = series.load_fresh_inputs(); };
  for (bool defers = oracle.session().info().is_gpu; times_us.size() < kMostSeries;) {
    defers ? series.load_known_inputs() : load();
    const Outcome outcome =
        candidate.run_series(model->shape, series.tensors(), calls, timeout_s, defers ? load : nullptr);
    if (outcome.rejection) return {{{outcome.rejection}}, model};
    if (Audit checked = series.check(); checked.failed_on) {
      // Host code that waits for the device, or uses a stream of its own, runs before its inputs are there.
      if (std::exchange(defers, false)) continue;
      return checked;
    }
    times_us.push_back(outcome.time_us / static_cast<double>(calls));
    // A series always finds its inputs in memory, and fetching them takes less than copying them did.
    if (times_us.back() <= claim.time_us + spare_us + (claim.warm ? copy_us : 0)) return {};
  }
  return {.times_us = times_us, .shortfall_us = std::ranges::min(times_us) / (1 + kShareToSpare) - claim.time_us};
}

}  // namespace hone
