#include "judge/context.hpp"

#include <algorithm>

#include "judge/diagnose.hpp"
#include "judge/explain.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

const std::string kDiffersOnNan =
    "it differs from the reference where inputs hold NaN or infinities, which counts only with `nan = \"match\"`";

/// Makes each new set take the place, and the memory, of `only`.
std::function<CaseRef()> in_place_of(const CaseRef& only, const std::function<CaseRef()>& new_set, Oracle& oracle) {
  return [only, new_set, &oracle, shape = only->shape] {
    oracle.done_with(shape);
    *only = {};
    const CaseRef next = new_set();
    if (!next) throw OutOfMemory(fmt::format("{} leaves no room to look for more inputs", to_string(shape)));
    *only = *next;
    oracle.done_with(shape);
    return only;
  };
}

}  // namespace

EvaluationContext::EvaluationContext(const Request& request, const std::vector<Candidate>& given,
                                     DeviceSession& session, Oracle& oracle, Ceilings& ceilings, OnProgress on_progress)
    : request(request),
      session(session),
      oracle(oracle),
      ceilings(ceilings),
      diagnoses(request.depth != Depth::screen),
      progress(std::move(on_progress)) {
  for (const Candidate& candidate : given) candidates.emplace_back(request, candidate, session);
}

std::vector<CandidateState*> EvaluationContext::active(const std::optional<Shape>& shape) {
  std::vector<CandidateState*> is_active;
  for (CandidateState& candidate : candidates) {
    if (candidate.is_active() && (!shape || candidate.program().excludes(*shape) == nullptr))
      is_active.push_back(&candidate);
  }
  return is_active;
}

void EvaluationContext::check(const Shape& shape, const std::vector<const Distribution*>& drawn) {
  check(shape, drawn, active(shape));
}

void EvaluationContext::check(const Shape& shape, const std::vector<const Distribution*>& drawn,
                              const std::vector<CandidateState*>& chosen, int ordinal) {
  if (chosen.empty() || !oracle.knows(shape)) return;
  const bool is_small = work_at(*request.task, shape) <= kModerateWork;
  std::optional<KernelBuffers> kernel_buffers;
  std::size_t used = 0;
  for (const Distribution* distribution : drawn) {
    if (std::ranges::none_of(chosen, &CandidateState::is_active) || !oracle.draws(*distribution)) continue;
    if (kernel_buffers) kernel_buffers->forget_case();
    const CaseRef set = oracle.case_at(shape, *distribution, ordinal);
    if (!set->dropped) {
      if (!kernel_buffers) kernel_buffers.emplace(session, oracle, shape);
      check_on(*kernel_buffers, set, chosen, ++used == 1 && is_small && request.depth != Depth::screen ? 2 : 1);
    }
    if (set->dropped || set->partial) add_once(overflowed, distribution->name);
  }
  if (used > 0) leave(shape, used);
}

void EvaluationContext::check(const std::vector<CaseRef>& sets) {
  const Shape& shape = sets.front()->shape;
  KernelBuffers kernel_buffers(session, oracle, shape);
  for (const CaseRef& set : sets) check_on(kernel_buffers, set, active(shape), set == sets.front() ? 2 : 1);
  leave(shape, sets.size());
}

void EvaluationContext::check_on(KernelBuffers& kernel_buffers, const CaseRef& set,
                                 const std::vector<CandidateState*>& chosen, int turns) {
  for (CandidateState* candidate : chosen) {
    for (int turn = 0; turn < turns && candidate->is_active() && candidate->accepts(*set); ++turn) {
      const Attempt attempt = candidate->attempt(kernel_buffers, set, turn, Clocking::none, request.timeout_s);
      if (!attempt.rejection) {
        candidate->observe(*set, attempt);
      } else if (attempt.rejection->verdict == Verdict::wrong && is_advisory(*request.task, *set->distribution)) {
        add_once(candidate->result.notes, {kDiffersOnNan});
      } else {
        reject_with_diagnosis(*this, *candidate, attempt, *set);
      }
    }
  }
}

TimingInputs EvaluationContext::timing_inputs_at(const Shape& shape, int fewest, int most, double seconds) {
  const bool holds_one = oracle.has_room_for_one_set(shape);
  if (holds_one) fewest = 1;
  const double needed = oracle.bytes_needed(shape, fewest);
  // Later sets keep the stated scalars.
  const auto first_ordinal = [](const Distribution& distribution) { return &distribution == &mildest() ? 0 : 1; };
  if (!oracle.holds(shape) && !oracle.make_room(needed)) {
    throw OutOfMemory(fmt::format("{} needs {}, but only {} of the memory of {} is free", to_string(shape),
                                  format_bytes(needed),
                                  format_bytes(static_cast<double>(session.device().free_bytes())), session.info().id));
  }
  const Distribution* chosen = nullptr;
  for (const Distribution& distribution : smooth_distributions()) {
    const CaseRef set = oracle.case_at(shape, distribution, first_ordinal(distribution));
    if (!set->dropped && (chosen == nullptr || !set->partial)) chosen = &distribution;
    if (!set->dropped && !set->partial) break;
  }
  if (chosen == nullptr) {
    throw BadInput(request.task->where,
                   "at {}, the reference overflows or gives no finite result on any distribution; give the task "
                   "[inputs] on which it does not",
                   to_string(shape));
  }

  TimingInputs timing_inputs;
  timing_inputs.new_set = [this, shape, chosen, ordinal = std::make_shared<int>(first_ordinal(*chosen))]() -> CaseRef {
    for (int tries = 0; tries < 4; ++tries) {
      if (CaseRef set = oracle.case_at(shape, *chosen, (*ordinal)++); !set->dropped) return set;
    }
    return nullptr;
  };
  for (int count = 0; count < most; ++count) {
    const bool affordable =
        timing_inputs.seconds_each() * (count + 1) <= seconds &&
        oracle.bytes_needed(shape, count + 1) < static_cast<double>(session.info().memory_bytes) / 4;
    if (count >= fewest && !affordable) break;
    if (CaseRef set = timing_inputs.new_set()) timing_inputs.sets.push_back(std::move(set));
  }
  if (holds_one) timing_inputs.new_set = in_place_of(timing_inputs.sets.front(), timing_inputs.new_set, oracle);
  if (most == 1) timing_inputs.new_set = nullptr;
  return timing_inputs;
}

std::vector<Samples> EvaluationContext::time(const TimingInputs& timing_inputs, TimingRules rules) {
  const std::shared_ptr<DeviceLock> lock = session.lock();
  rules.clocking = request.warm ? Clocking::warm : Clocking::cold;
  if (request.depth == Depth::confirm) rules.disturbances = [&] { return session.disturbances(); };
  const Shape shape = timing_inputs.sets.front()->shape;
  const std::vector<CandidateState*> running = active(shape);
  const std::vector<Samples> times = time_interleaved(
      running, oracle, timing_inputs, rules, [&](CandidateState& candidate, const Attempt& attempt, const Case& set) {
        candidate.result.too_slow = attempt.rejection->verdict == Verdict::timeout;
        reject_with_diagnosis(*this, candidate, attempt, set);
      });
  leave(shape, timing_inputs.sets.size());
  std::vector<Samples> by_candidate;
  for (CandidateState& candidate : candidates) {
    const auto place = std::ranges::find(running, &candidate);
    by_candidate.push_back(place != running.end() ? times[place - running.begin()] : Samples());
  }
  return by_candidate;
}

void EvaluationContext::note_checked(const std::string& what) {
  for (CandidateState* candidate : active()) add_once(candidate->result.checked, what);
}

void EvaluationContext::note_not_checked(const std::string& what, Note::Kind kind) {
  for (CandidateState* candidate : active()) add_once(candidate->result.not_checked, {what, kind});
}

void EvaluationContext::leave(const Shape& shape, std::size_t sets) {
  for (CandidateState& candidate : candidates) candidate.release_buffers();
  if (!contains(shapes_used_, shape)) shapes_used_.push_back(shape);
  sets_used_ += sets;
}

}  // namespace hone
