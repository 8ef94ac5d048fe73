#include "judge/judge.hpp"

#include <algorithm>

#include "base/hash.hpp"
#include "judge/backoff.hpp"
#include "judge/profile.hpp"
#include "measure/limit.hpp"
#include "worker/confine.hpp"

namespace hone {
namespace {

/// Each kernel with host code has a worker, and on a GPU a context, for as long as its group is judged.
constexpr std::size_t kGroupSize = 12;

void drop_speedups(Result& result) {
  result.speedup.reset();
  for (Timing& timing : result.timings) timing.speedup.reset();
}

/// A screen is over in moments; its search has more to say.
OnProgress progress_of(const Request& request, const OnProgress& usual) {
  return request.depth == Depth::screen ? [](const std::string&) {} : usual;
}

void require_memory(const Request& request, const Oracle& oracle, const DeviceInfo& device) {
  for (const Target& target : request.targets) {
    const double needed = oracle.bytes_needed(target.shape, 1);
    if (needed < 0.93 * static_cast<double>(device.memory_bytes)) continue;
    throw BadInput(target.where,
                   "judging {} needs {} for its tensors and answers, but {} has {}; choose a smaller shape",
                   to_string(target.shape), format_bytes(needed), device.id,
                   format_bytes(static_cast<double>(device.memory_bytes)));
  }
}

}  // namespace

std::vector<std::shared_future<Binary>> start_builds(const Request& request, const DeviceInfo& device,
                                                     Builders& builders, const std::stop_token& withdrawn) {
  std::vector<std::shared_future<Binary>> builds;
  for (const Candidate& candidate : request.candidates) {
    std::variant<Program, Rejection> admitted = admit(request, candidate, device, builders);
    auto* program = std::get_if<Program>(&admitted);
    if (program == nullptr) continue;
    const bool built_for_each_shape = request.depth == Depth::screen && !candidate.kernel->definitions.empty();
    for (const Shape& shape :
         built_for_each_shape ? screened_shapes(request) : std::vector<Shape>{request.targets.front().shape}) {
      if (const auto build = program->prefetch(shape, withdrawn)) builds.push_back(*build);
    }
  }
  return builds;
}

std::optional<std::string> screened_code(const Request& request, const DeviceInfo& device, Builders& builders) {
  std::variant<Program, Rejection> admitted = admit(request, request.candidates.front(), device, builders);
  auto* program = std::get_if<Program>(&admitted);
  if (program == nullptr) return std::nullopt;
  Strings parts;
  for (const Shape& shape : screened_shapes(request)) {
    const std::optional<std::string> code = program->excludes(shape) != nullptr ? "excluded" : program->code_at(shape);
    if (!code) return std::nullopt;
    parts.push_back(*code);
  }
  return hash_of(parts);
}

Judge::Judge(const DeviceInfo& device, Builders& builders, const fs::path& cache, const Access& access,
             OnProgress on_progress)
    : access_(access),
      progress_(std::move(on_progress)),
      session_(device, builders, access),
      ceilings_(session_, cache, [this] { return !session_.disturbances().empty(); }) {
  session_.on_wait = progress_;
}

void Judge::prepare(const Request& request, const std::function<bool()>& has_time) {
  try {
    adopt(request);
    const auto end = request.candidates.begin() + std::min<std::ptrdiff_t>(std::ssize(request.candidates), kGroupSize);
    EvaluationContext context(request, {request.candidates.begin(), end}, session_, oracle_.value(), ceilings_,
                              progress_of(request, progress_));
    start_up(context);
    // On the host, the reference would only take the builders' cores.
    if (request.depth != Depth::confirm || session_.info().judges_in_host_memory() || !has_time()) return;
    const std::shared_ptr<DeviceLock> lock = session_.lock();
    precompute_for_confirm(context, has_time);
  } catch (const std::runtime_error&) {
    // It will come again.
  }
}

std::vector<Limit> Judge::limits(const Request& request) {
  std::vector<Limit> limits;
  for (const Target& target : request.targets)
    limits.push_back(limit_of(*request.task, target.shape, request.warm, ceilings_, input_sums(request, target.shape)));
  return limits;
}

/// Of the inputs on which the request's trials are timed.
Scope Judge::input_sums(const Request& request, const Shape& shape) {
  if (request.task->summed_inputs().empty()) return {};
  adopt(request);
  oracle_.value().await_reference(shape);
  return oracle_.value().mean_sums({oracle_.value().case_at(shape, mildest())});
}

Evaluation Judge::evaluate(const Request& request) {
  adopt(request);
  if (request.candidates.empty()) try_reference(request);
  Evaluation whole;
  const std::vector<Candidate>& all = request.candidates;
  while (whole.results.size() < all.size()) {
    // Every later group is timed beside the first kernel too.
    const bool repeats_first = !whole.results.empty() && request.timed && whole.results.front().passed();
    std::vector<Candidate> group(repeats_first ? 1 : 0, all.front());
    for (std::size_t i = whole.results.size(); i < all.size() && group.size() < kGroupSize; ++i)
      group.push_back(all[i]);
    Evaluation part = evaluate_patiently(request, group);
    if (!whole.results.empty() && !repeats_first) std::ranges::for_each(part.results, drop_speedups);
    whole.results.insert(whole.results.end(), part.results.begin() + (repeats_first ? 1 : 0), part.results.end());
    for (const std::string& warning : part.warnings) add_once(whole.warnings, warning);
  }
  session_.free_unused_private_memory();
  if (host_) host_->free_unused_private_memory();
  append(whole.warnings, oracle_.value().warnings());
  return whole;
}

void Judge::try_reference(const Request& request) {
  EvaluationContext context(request, {}, session_, oracle_.value(), ceilings_, progress_);
  start_up(context);
  const std::shared_ptr<DeviceLock> lock = session_.info().is_gpu ? session_.lock() : nullptr;
  context.timing_inputs_at(request.targets.front().shape, 1, 1, 0);
}

Profile Judge::profile(const Request& request) {
  adopt(request);
  progress_("profiling");
  return profile_on(session_, oracle_.value(), request);
}

DeviceSession& Judge::host() {
  if (session_.info().is_host()) return session_;
  return host_ ? *host_ : host_.emplace(find_device("cpu"), session_.builders(), access_);
}

void Judge::adopt(const Request& request) {
  if (!oracle_ || oracle_->task().hash != request.task->hash) {
    oracle_.emplace(
        request.task, session_, [this]() -> DeviceSession& { return host(); }, request.targets.front().shape);
  }
  require_memory(request, *oracle_, session_.info());
  oracle_->begin(request.seed, request.depth == Depth::screen, request.timeout_s);
  if (request.with_limit || (request.timed && request.depth == Depth::confirm))
    prefetch_limit(*request.task, request.targets.front().shape, request.warm, ceilings_);
}

Evaluation Judge::evaluate_patiently(const Request& request, const std::vector<Candidate>& candidates) {
  for (Backoff backoff;;) {
    try {
      return evaluate_group(request, candidates);
    } catch (const MachineFault& fault) {
      oracle_.value().release_memory();
      if (backoff.wait()) continue;
      EvaluationContext context(request, candidates, session_, *oracle_, ceilings_, progress_);
      Evaluation failed;
      for (CandidateState* candidate : context.active()) candidate->reject({Verdict::error, fault.what()});
      for (const CandidateState& candidate : context.candidates) failed.results.push_back(candidate.result);
      return failed;
    }
  }
}

/// Workers, the device and the builds all start side by side. Returns how many candidates need a worker of their own.
std::map<Runtime, std::size_t> Judge::start_up(EvaluationContext& context) {
  const std::vector<CandidateState*> active = context.active();
  std::map<Runtime, std::size_t> own_workers;
  for (CandidateState* candidate : active) {
    if (candidate->runs_host_code()) ++own_workers[candidate->program().runtime()];
  }
  std::map<Runtime, std::size_t> spares = own_workers;
  if (!std::ranges::all_of(active, &CandidateState::runs_host_code) && !session_.has_shared_worker())
    ++spares[Runtime::native];
  for (const auto& [runtime, count] : spares) session_.start_spares(count, runtime);
  context.progress("building");
  session_.device();
  context.oracle.await_reference(context.request.targets.front().shape);
  return own_workers;
}

Evaluation Judge::evaluate_group(const Request& request, const std::vector<Candidate>& candidates) {
  EvaluationContext context(request, candidates, session_, oracle_.value(), ceilings_, progress_of(request, progress_));
  const std::map<Runtime, std::size_t> own_workers = start_up(context);
  for (CandidateState* candidate : context.active()) candidate->await_build(request.targets.front().shape);

  // Processes take turns on a GPU, so even untimed work would cut into another's times.
  const std::shared_ptr<DeviceLock> lock = session_.info().is_gpu ? session_.lock() : nullptr;
  if (request.depth == Depth::screen) screen(context);
  if (request.depth == Depth::confirm) confirm(context);
  if (request.depth == Depth::gate) gate(context);

  Evaluation evaluation{.warnings = context.warnings};
  for (CandidateState& candidate : context.candidates) {
    Result& result = evaluation.results.emplace_back(candidate.result);
    if (!result.passed()) result.timings.clear();
  }
  for (std::size_t i = 0; i < candidates.size() && request.depth == Depth::confirm; ++i)
    advise_on_precision(request, candidates[i], evaluation.results[i]);
  for (const std::string& protection : missing_protections())
    evaluation.warnings.push_back("this system lacks " + protection);
  for (const auto& [runtime, count] : own_workers) {
    if (request.depth == Depth::screen) session_.start_spares(1, runtime);
    if (runtime != Runtime::native) session_.restock(runtime);
  }
  return evaluation;
}

void Judge::advise_on_precision(const Request& request, const Candidate& candidate, Result& result) {
  const Task& task = *request.task;
  if (!result.failure || !result.failure->mismatch || candidate.is_baseline || task.tolerance) return;
  const double of_allowed = result.errors.value_or(Errors()).of_allowed;
  for (const std::string precision : {"f32", "tf32", "bf16"}) {
    // No allowed error grows by more than the roundoff does.
    const double growth = roundoff_of(precision).value() / task.roundoff;
    if (growth <= 1 || of_allowed > growth || !passes_with(precision, request, candidate, *result.failure)) continue;
    result.failure->passing_precision = precision;
    result.reason += "; it misses only by precision" + precision_advice(precision);
    return;
  }
}

/// Starts where it failed, which most often settles the matter.
bool Judge::passes_with(const std::string& precision, Request request, const Candidate& candidate,
                        const Failure& failure) {
  auto task = std::make_shared<Task>(*request.task);
  task->precision = precision;
  task->roundoff = roundoff_of(precision).value();
  request.task = task;
  request.timed = request.sanitize = request.thorough = false;
  const Shape& target = request.targets.front().shape;
  Oracle oracle(
      task, session_, [this]() -> DeviceSession& { return host(); }, target);
  oracle.begin(request.seed, false, request.timeout_s);
  oracle.await_reference(target);
  EvaluationContext context(request, {candidate}, session_, oracle, ceilings_,
                            [&](const std::string&) { progress_("trying the precision " + precision); });
  context.diagnoses = false;
  context.check(failure.axes, {&distribution_named(failure.distribution)});
  if (!context.active().empty()) confirm(context);
  return !context.active().empty();
}

}  // namespace hone
