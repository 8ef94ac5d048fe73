#include "evaluator/evaluator.hpp"

#include "base/hash.hpp"
#include "base/host.hpp"

namespace hone {
namespace {

/// A machine's fault says nothing about the kernel, and a missing library may be installed by the next run.
bool is_lasting(const Result& result) {
  return result.verdict != Verdict::error && result.verdict != Verdict::build_error;
}

}  // namespace

Evaluator::Evaluator(DeviceInfo device, Store& store, RunId run, EvaluatorSettings settings)
    : device_(std::move(device)),
      store_(store),
      run_(run),
      settings_(std::move(settings)),
      builders_(settings_.cache, settings_.access),
      thread_([this] { serve(); }) {}

Evaluator::~Evaluator() {
  const std::lock_guard lock(mutex_);
  closing_ = true;
  changed_.notify_one();
}

template <class Work>
auto Evaluator::post(Work work) -> std::future<decltype(work(std::declval<Judge&>()))> {
  auto job = std::make_shared<std::packaged_task<decltype(work(std::declval<Judge&>()))(Judge&)>>(std::move(work));
  const std::lock_guard lock(mutex_);
  queue_.emplace_back([job](Judge& judge) { (*job)(judge); });
  changed_.notify_one();
  return job->get_future();
}

std::future<Evaluation> Evaluator::submit(Request request) {
  const std::optional<std::string> key = cache_key(request);
  // A kernel that was too slow for one cutoff is still unknown to a caller who has none.
  if (std::optional<Result> known = key ? store_.find(*key) : std::nullopt;
      known && !(known->too_slow && request.cutoffs_us.empty())) {
    known->kernel = request.candidates.front().kernel->name;
    std::promise<Evaluation> answer;
    answer.set_value({.results = {*known}, .cached = true});
    return answer.get_future();
  }
  prefetch_builds(request, device_, builders_);
  return post([this, key, request = std::move(request)](Judge& judge) {
    Evaluation evaluation = judge.evaluate(request);
    for (std::size_t i = 0; i < evaluation.results.size(); ++i) {
      const Result& result = evaluation.results[i];
      store_.add(run_, *request.candidates[i].kernel, request.depth, result, is_lasting(result) ? key : std::nullopt);
    }
    return evaluation;
  });
}

std::future<Profile> Evaluator::profile(Request request) {
  return post([request = std::move(request)](Judge& judge) { return judge.profile(request); });
}

std::future<std::map<std::string, double>> Evaluator::ceilings(bool again) {
  return post([this, again](Judge& judge) {
    if (again) judge.ceilings().forget();
    for (const Probe& probe : probes()) judge.ceilings().prefetch(probe.name);
    std::map<std::string, double> rates;
    for (const Probe& probe : probes()) {
      settings_.on_progress(fmt::format("measuring {}: {}", device_.id, probe.name));
      if (const std::optional<double> rate = judge.ceilings().rate(probe.name)) rates[probe.name] = *rate;
    }
    return rates;
  });
}

void Evaluator::serve() {
  // The judge's GPU context and its workers belong to this thread.
  Judge judge(device_, builders_, settings_.cache, settings_.access, settings_.on_progress);
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    changed_.wait(lock, [&] { return closing_ || !queue_.empty(); });
    if (closing_) return;
    const std::function<void(Judge&)> job = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    job(judge);
  }
}

std::optional<std::string> Evaluator::cache_key(const Request& request) const {
  if (request.depth != Depth::screen || request.candidates.size() != 1 || !request.candidates.front().params)
    return std::nullopt;
  const Candidate& candidate = request.candidates.front();
  // This program is part of the key, since its rules decide the verdict.
  Strings parts = {request.task->hash,
                   candidate.kernel->hash,
                   to_string(*candidate.params),
                   device_.fingerprint,
                   std::to_string(request.timeout_s),
                   file_stamp(this_program())};
  parts.emplace_back(request.warm ? "warm" : "cold");
  for (const Target& target : request.targets) parts.push_back(to_string(target.shape));
  return hash_of(parts);
}

}  // namespace hone
