#include "judge/alignment.hpp"

#include <algorithm>

#include "judge/size_checks.hpp"

namespace hone {
namespace {

/// Of the battery's sizes, every third is run at each alignment.
constexpr std::size_t kBatteryStride = 3;

class AlignmentSearch {
 public:
  AlignmentSearch(EvaluationContext& context, CandidateState& candidate)
      : context_(context), candidate_(candidate), tensors_(context.request.task->tensors()) {
    for (const Argument& tensor : tensors_) least_ = std::min(least_, size_of(tensor.type));
  }

  /// A kernel that chooses its loads by the addresses may be right at 4 bytes and wrong at 8, so each alignment is
  /// tried. A fault costs a new worker, so the likeliest come last.
  void try_each_alignment(const Shape& shape) {
    for (int alignment = kFullAlignment / 2; alignment >= least_; alignment /= 2) {
      if (!is_right(shape, alignment, false)) least_ = 2 * alignment;
    }
  }

  void try_least_alignment(const Shape& shape) {
    while (least_ < kFullAlignment && !is_right(shape, least_, true)) least_ *= 2;
  }

  int least() const { return least_; }

 private:
  /// With all tensors moved, and with each alone: a kernel may test one pointer and trust the others. Where the
  /// reference has no answer nothing is known, which at a size that `must_run` counts as wrong.
  bool is_right(const Shape& shape, int alignment, bool must_run) {
    if (candidate_.program().excludes(shape) != nullptr || !context_.oracle.knows(shape)) return true;
    const CaseRef set = context_.oracle.case_at(shape, mildest(), 0);
    if (set->dropped) return !must_run;
    std::map<std::string, int> all;
    for (const Argument& tensor : tensors_) all[tensor.name] = std::max(alignment, size_of(tensor.type));
    return is_right(set, all) && std::ranges::all_of(all, [&](const auto& one) { return is_right(set, {one}); });
  }

  bool is_right(const CaseRef& set, const std::map<std::string, int>& offsets) {
    KernelBuffers buffers(context_.session, context_.oracle, set->shape, {offsets});
    const Attempt attempt = candidate_.attempt(buffers, set, 0, Clocking::none, context_.request.timeout_s);
    candidate_.release_buffers();
    return !attempt.rejection;
  }

  EvaluationContext& context_;
  CandidateState& candidate_;
  std::vector<Argument> tensors_;
  int least_ = kFullAlignment;
};

}  // namespace

void find_alignment(EvaluationContext& context, CandidateState& candidate) {
  // A device that copies puts each tensor where it likes.
  if (!candidate.is_active() || context.session.info().copies) return;
  context.progress("finding the least alignment");
  AlignmentSearch search(context, candidate);
  const std::vector<Shape> battery = battery_for(context.request);
  for (std::size_t i = 0; i < battery.size(); i += kBatteryStride) search.try_each_alignment(battery[i]);
  for (const Target& target : context.request.targets) search.try_least_alignment(target.shape);
  candidate.result.alignment = search.least();
}

}  // namespace hone
