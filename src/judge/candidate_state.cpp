#include "judge/candidate_state.hpp"

#include <algorithm>
#include <cmath>

#include "constraints/default_params.hpp"
#include "judge/backoff.hpp"
#include "judge/depths.hpp"
#include "judge/explain.hpp"
#include "judge/own_kernels.hpp"
#include "judge/sizes.hpp"

namespace hone {
namespace {

Params params_for(const Request& request, const Candidate& candidate) {
  if (candidate.params) return *candidate.params;
  std::vector<Shape> shapes;
  for (const Target& target : request.targets) shapes.push_back(target.shape);
  return default_params(*request.task, *candidate.kernel, shapes);
}

}  // namespace

std::variant<Program, Rejection> admit(const Request& request, const Candidate& candidate, const DeviceInfo& device,
                                       Builders& builders) {
  const Kernel& kernel = *candidate.kernel;
  if (!kernel.problem.empty()) return Rejection{Verdict::build_error, kernel.problem};
  if (const std::string obstacle = incompatibility(kernel, device); !obstacle.empty())
    return Rejection{Verdict::unsupported, obstacle};
  try {
    Program program(request.task, candidate.kernel, params_for(request, candidate), device, builders,
                    kernel.language == Language::python ? expected_shapes(request, device) : std::vector<Shape>());
    for (const Target& target : request.targets) {
      if (const Expression* unmet = program.excludes(target.shape)) {
        return Rejection{Verdict::unsupported,
                         fmt::format("{}: `require {}` excludes the target {}", to_string(unmet->where()),
                                     unmet->text(), to_string(target.shape))};
      }
    }
    return program;
  } catch (const BadInput& error) {
    return Rejection{Verdict::build_error, error.what()};
  }
}

CandidateState::CandidateState(const Request& request, const Candidate& candidate, DeviceSession& session)
    : result{.kernel = candidate.kernel->name,
             .params = candidate.params.value_or(Params()),
             .device = session.info().id},
      is_baseline(candidate.is_baseline),
      request_(request),
      session_(session) {
  std::variant<Program, Rejection> admitted = admit(request, candidate, session.info(), session.builders());
  if (const auto* rejection = std::get_if<Rejection>(&admitted)) {
    reject(*rejection);
    return;
  }
  result.params = program_.emplace(std::get<Program>(std::move(admitted))).params();
  const Scope own = with_params({{"SM_COUNT", 0}}, *candidate.kernel, result.params);
  for (const Expression& requirement : candidate.kernel->requirements) {
    if (requirement.is_known_in(own)) continue;
    result.whole_domain = false;
    result.not_checked.push_back({fmt::format("sizes that its `require {}` excludes", requirement.text())});
  }
}

void CandidateState::await_build(const Shape& shape) {
  if (!is_active()) return;
  std::optional<Rejection> rejection;
  for (Backoff backoff;
       (rejection = program().check_build(shape)) && rejection->verdict == Verdict::error && backoff.wait();) {
  }
  for (const std::string& note : program().width_notes()) add_once(result.notes, {note, Note::Kind::width});
  if (rejection) reject(*rejection);
}

Attempt CandidateState::attempt(KernelBuffers& kernel_buffers, const CaseRef& inputs, int turn, Clocking clocking,
                                double timeout_s) {
  for (Backoff backoff;;) {
    Attempt attempt = attempt_once(kernel_buffers, inputs, turn, clocking, timeout_s);
    if (!attempt.rejection) return attempt;
    kernel_buffers.spoil();
    if (attempt.rejection->verdict != Verdict::error) return attempt;
    worker_.reset();
    if (backoff.wait()) continue;
    settle_blame(*attempt.rejection);
    return attempt;
  }
}

/// No two live set of buffers share a block.
bool CandidateState::is_bound_to(const Buffers& tensors, const Scope& scalars) const {
  return call_ && call_->buffers.front().block == tensors.front().block && bound_scalars_ == scalars &&
         !(worker_ && worker_->was_tidied() && !call_->signature.empty());
}

bool CandidateState::is_own_reference() {
  const Kernel& kernel = program().kernel();
  const KernelRef& reference = request_.task->kernel_reference;
  return reference && reference->text == kernel.text && kernel.tunables.empty();
}

std::optional<Rejection> CandidateState::bind(const Shape& shape, const Buffers& tensors, const Scope& scalars) {
  call_.reset();
  std::variant<Call, Rejection> bound = program().call_at(shape, tensors, session_.kernel_arena(), scalars);
  if (const auto* rejection = std::get_if<Rejection>(&bound)) return *rejection;
  Call& call = call_.emplace(std::get<Call>(std::move(bound)));
  bound_scalars_ = scalars;
  call.delays_inputs = delays_inputs_;
  if (delays_inputs_) call.setting += " on another stream";
  return std::nullopt;
}

void CandidateState::delay_inputs() {
  delays_inputs_ = true;
  call_.reset();
}

Attempt CandidateState::attempt_once(KernelBuffers& kernel_buffers, const CaseRef& inputs, int turn, Clocking clocking,
                                     double timeout_s) {
  const bool is_new = !is_bound_to(kernel_buffers.tensors(), inputs->scalars);
  if (const auto rejection =
          is_new ? bind(kernel_buffers.shape(), kernel_buffers.tensors(), inputs->scalars) : std::nullopt)
    return {{rejection}};
  const bool has_worker = worker_ && worker_->alive();
  if (!has_worker) worker_ = session_.worker_for(runs_host_code(), program().runtime());
  const bool is_first_call = (is_new || !has_worker) && program().runtime() != Runtime::native;
  if (is_first_call) call_->occasion = clocking == Clocking::none ? Call::Occasion::first : Call::Occasion::first_timed;
  const double allowed_s = is_first_call ? program().first_timeout(timeout_s) : timeout_s;
  if (const std::optional<Rejection> rejection = worker_->prepare(*call_, allowed_s)) return {{rejection}};
  kernel_buffers.stage(inputs, call_->buffers, turn);
  const Outcome outcome = session_.run(*worker_, *call_, clocking, allowed_s);
  call_->occasion = is_first_call && !session_.info().is_gpu ? Call::Occasion::later : Call::Occasion::repeat;
  if (!is_first_call) seconds_run += 1e-6 * outcome.round_trip_us;
  if (outcome.rejection) return {{outcome.rejection}};
  if (const std::optional<Rejection> rejection = note_what_ran(outcome.traces.ran)) return {{rejection}};
  if (clocking != Clocking::none) last_timeline = outcome.traces.timeline;
  Attempt attempt{kernel_buffers.examine(call_->buffers, runs_host_code()), std::max(outcome.time_us, 1e-3),
                  outcome.round_trip_us};
  // Its time holds whatever Python compiled.
  if (is_first_call && clocking != Clocking::none && !attempt.rejection)
    return attempt_once(kernel_buffers, inputs, turn, clocking, timeout_s);
  return attempt;
}

Outcome CandidateState::run_series(const Shape& shape, const Buffers& tensors, std::size_t repeats, double timeout_s,
                                   const std::function<void()>& load_late) {
  if (const auto rejection = is_bound_to(tensors, {}) ? std::nullopt : bind(shape, tensors, {})) return {rejection};
  Call& call = call_.value();
  call.repeats = repeats;
  timeout_s = program().first_timeout(timeout_s);
  if (const std::optional<Rejection> rejection = worker_->prepare(call, timeout_s)) return {rejection};
  call.occasion = Call::Occasion::repeat;
  Outcome outcome = session_.run_series(*worker_, call, timeout_s, load_late);
  if (!outcome.rejection) outcome.rejection = note_what_ran(outcome.traces.ran);
  return outcome;
}

std::optional<Rejection> CandidateState::note_what_ran(const Strings& names) {
  constexpr std::size_t kMostNames = 24;
  for (const std::string& name : names) {
    if (result.ran.size() < kMostNames) add_once(result.ran, short_kernel_name(name));
  }
  const auto borrowed = std::ranges::find_if(names, [&](const std::string& name) {
    return request_.own_kernels_only && is_library_work(name, program().kernel().with_modules());
  });
  if (borrowed == names.end()) return std::nullopt;
  return Rejection{Verdict::violation,
                   fmt::format("it has a library compute, with {}, though only its own kernels are allowed",
                               short_kernel_name(*borrowed))};
}

std::optional<double> CandidateState::joules_per_call(KernelBuffers& kernel_buffers, const CaseRef& inputs,
                                                      double time_us) {
  // The counter moves only ten to fifty times a second.
  constexpr double kSeriesUs = 2e6;
  if (!session_.device().joules_used() ||
      attempt(kernel_buffers, inputs, 0, Clocking::none, request_.timeout_s).rejection)
    return std::nullopt;
  Call series = call_.value();
  series.repeats = static_cast<std::size_t>(std::ceil(kSeriesUs / std::max(time_us, 20.0)));
  const double before = session_.device().joules_used().value_or(0);
  if (session_.run(*worker_, series, Clocking::none, request_.timeout_s + 30).rejection) return std::nullopt;
  return (session_.device().joules_used().value_or(before) - before) / static_cast<double>(series.repeats);
}

/// Host code can exhaust memory by itself, or claim that the machine failed. If that goes on in fresh workers while
/// the judge sees memory to spare, the fault is the kernel's.
void CandidateState::settle_blame(Rejection& rejection) {
  if (call_ && runs_host_code() && session_.free_bytes_at_rest() > session_.info().memory_bytes / 2)
    rejection.verdict = Verdict::crash;
}

void CandidateState::observe(const Case& inputs, const Attempt& attempt) {
  if (!contains(shapes_passed, inputs.shape)) shapes_passed.push_back(inputs.shape);
  seconds_per_work = std::min(seconds_per_work, 1e-6 * attempt.round_trip_us / work_at(*request_.task, inputs.shape));
  if (attempt.errors && !is_advisory(*request_.task, *inputs.distribution)) {
    const double share = attempt.errors->of_allowed;
    const bool is_ordinary = inputs.distribution == &mildest();
    if (!result.errors) result.errors.emplace();
    result.errors->merge(is_ordinary ? *attempt.errors : Errors{.of_allowed = share});
    if (share > closest.share_of_allowed) closest = {inputs.shape, inputs.distribution, share};
  }
  const auto [seed, digest] = std::exchange(last_seed_and_digest_, {inputs.seed, attempt.digest});
  if (seed != inputs.seed) return;
  result.repeatable = result.repeatable.value_or(true) && digest == attempt.digest;
  if (digest == attempt.digest || !request_.task->deterministic) return;
  reject({{Rejection{Verdict::violation,
                     "two runs on equal inputs gave different bits, but the task is `deterministic`"}}},
         inputs);
}

void CandidateState::reject(const Rejection& rejection) {
  result.verdict = rejection.verdict;
  result.reason = rejection.reason;
  result.log = rejection.log;
  call_.reset();
  worker_.reset();
}

void CandidateState::reject(const Attempt& attempt, const Case& inputs) {
  reject(attempt.rejection.value());
  if (result.verdict == Verdict::error || result.verdict == Verdict::unsupported) return;
  result.reason += ", " + describe_inputs(inputs);
  if (!attempt.rounding.empty()) result.reason += "; " + attempt.rounding;
  result.failure = {inputs.shape, inputs.distribution->name, request_.seed, attempt.mismatch};
  result.errors = attempt.errors;
}

}  // namespace hone
