#include "judge/oracle.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/domain.hpp"
#include "judge/lower.hpp"
#include "judge/probes.hpp"
#include "judge/sizes.hpp"
#include "judge/steps.hpp"
#include "task/scalars.hpp"

namespace hone {
namespace {

const std::string kOtherScalars = "other values of the scalars";
const std::string kVariedFiles = "variations of the task's files";
const std::string kEmptyTensors = "empty tensors";

std::string inputs_called(const Distribution& distribution) { return distribution.name + " inputs"; }

}  // namespace

Oracle::Oracle(TaskRef task, DeviceSession& session, std::function<DeviceSession&()> host, const Shape& first_shape)
    : task_(std::move(task)), session_(session), host_(std::move(host)), first_shape_(first_shape), drawer_(task_) {
  if (task_->portable_reference || task_->kernel_reference)
    reference_.emplace(task_, reference_session(), session_, first_shape);
  if (task_->generate) start_generate(task_->generate->is_parallel() && !session_.info().copies ? session_ : host_());
  if (task_->check)
    check_.emplace(task_, lower(*task_, *task_->check, Language::cpp, Type::f64, true), "check function", host_(),
                   first_shape);
}

void Oracle::start_generate(DeviceSession& session) {
  const Language language = session.backend().languages().front();
  generate_.emplace(task_, lower(*task_, task_->generate.value(), language, Type::f64, false), "generate function",
                    session, first_shape_);
}

DeviceSession& Oracle::reference_session() const {
  if (task_->portable_reference)
    return task_->portable_reference->is_partly_parallel() && !session_.info().copies ? session_ : host_();
  const Kernel& kernel = *task_->kernel_reference;
  const std::string obstacle = incompatibility(kernel, session_.info());
  if (obstacle.empty()) return session_;
  if (incompatibility(kernel, host_().info()).empty()) return host_();
  throw BadInput({kernel.name}, "the reference cannot run here: {}; or give the task a portable reference", obstacle);
}

void Oracle::await_reference(const Shape& shape) {
  if (generate_ && generate_->session().info().is_gpu && generate_->build_failure(shape)) start_generate(host_());
  if (!reference_) return;
  if (!knows(shape))
    throw BadInput({task_->kernel_reference->name}, "the reference's `require` excludes {}; choose another shape",
                   to_string(shape));
  const bool falls_back =
      reference_->is_portable() && reference_->session().info().is_gpu && !reference_->builds(shape);
  if (falls_back) reference_.emplace(task_, host_(), session_, shape);
  reference_->require_build(shape);
  if (falls_back)
    warnings_.emplace_back(
        "the reference does not build for the GPU, so it runs on the CPU, which is slower; keep it to <math.h> and "
        "plain loops");
}

void Oracle::begin(std::uint64_t seed, bool lasting, double timeout_s) {
  // The reference is allowed to be the slowest code of all.
  timeout_s_ = std::max(4 * timeout_s, 20.0);
  seed_ = seed;
  is_lasting_ = lasting;
  if (lasting) lasting_seed_ = seed;
  std::erase_if(cases_,
                [&](const auto& kept) { return kept.first.first != seed_ && kept.first.first != lasting_seed_; });
}

/// Mild inputs at a small shape, the same whatever the seed.
Case Oracle::sample() {
  const Shape small = small_shape(*task_, first_shape_);
  Case set{.shape = knows(small) ? small : first_shape_, .distribution = &mildest()};
  set.is_wide = is_wide_at(set.shape);
  draw(set);
  reference_.value().timeout_s = timeout_s_;
  return set;
}

bool Oracle::draws(const Distribution& distribution) {
  if (distribution.pattern == Pattern::masks && reference_ && !std::exchange(has_probed_masks_, true)) {
    const Case mild = sample();
    for (const std::string& input : unbounded_inputs(*task_))
      drawer_.allow_masks(input, masks_taken(*reference_, mild, input));
  }
  return drawer_.can_draw(distribution) && !contains(refused_, inputs_called(distribution));
}

CaseRef Oracle::case_at(const Shape& shape, const Distribution& distribution, int ordinal) {
  const bool is_mild = &distribution == &mildest();
  const bool keeps_scalars = is_mild || ordinal > 0 || is_lasting_ || distribution.pattern == Pattern::masks;
  const std::uint64_t seed =
      derive_seed(seed_, fmt::format("{} {} {} {}", to_string(shape), distribution.name, ordinal, keeps_scalars));
  if (const auto found = cases_.find({seed_, seed}); found != cases_.end()) return found->second;

  if (has_room_for_one_set(shape)) done_with(shape);
  double kept_bytes = 0;
  for (const auto& [key, kept] : cases_) kept_bytes += kept->bytes();
  if (kept_bytes > static_cast<double>(session_.info().memory_bytes) / 3) cases_.clear();
  // The buffers of runs at one shape serve all its cases.
  make_room(bytes_needed(shape, 1) - (std::exchange(last_shape_, shape) == shape ? bytes_needed(shape, 0) : 0));

  auto set = std::make_shared<Case>(Case{.shape = shape, .distribution = &distribution, .seed = seed});
  // Two other settings in all, as a kernel may need a build for each.
  if (const std::uint64_t setting = seed % 3; setting > 0 && !keeps_scalars && !contains(refused_, kOtherScalars))
    set->scalars = vary_scalars(*task_, shape, derive_seed(seed_, fmt::format("scalars {}", setting)));
  if (reference_ && !reference_->accepts(shape, set->scalars)) set->scalars.clear();
  set->varies_files = drawer_.has_files() && !(is_mild && ordinal == 0) && !contains(refused_, kVariedFiles);
  on_the_clock(*set, [&] {
    draw(*set);
    take_truth(*set);
  });
  return cases_[{seed_, seed}] = set;
}

CaseRef Oracle::fresh_inputs_like(const Case& model) {
  auto set = std::make_shared<Case>(Case{.shape = model.shape,
                                         .distribution = model.distribution,
                                         .seed = derive_seed(seed_, fmt::format("fresh {}", fresh_sets_++)),
                                         .scalars = model.scalars,
                                         .varies_files = drawer_.has_files() && !contains(refused_, kVariedFiles)});
  draw(*set);
  return set;
}

void Oracle::answer(Case& set) {
  if (set.answers.empty()) on_the_clock(set, [&] { take_truth(set); });
}

void Oracle::draw(Case& set) {
  set.inputs = drawer_.draw(set, session_);
  if (generate_) amend_inputs(*task_, *generate_, set, session_, timeout_s_);
}

void Oracle::take_truth(Case& set) {
  if (!reference_) return;
  const bool is_python = reference_->widens() && !reference_->is_portable();
  if (is_python && !std::exchange(has_probed_widening_, true) && !survives_widening(*reference_, sample()))
    reference_->stop_widening();
  set.is_wide = is_wide_at(set.shape);
  try {
    find_truth(*reference_, set, meant_);
  } catch (const std::runtime_error&) {
    // In f64, Python may run out of memory or time, or reach an operator that it has only in narrower types.
    if (!is_python || !std::exchange(set.is_wide, false)) throw;
    find_truth(*reference_, set, meant_);
  }
  // A `check` sees whole outputs, and cannot pass over some of their elements.
  if (check_ && set.partial) set.dropped = true;
}

bool Oracle::derive_terms(Case& set) {
  if (check_ || is_exact(*task_) || set.dropped || set.terms == Case::Terms::full) return false;
  // At a small shape, the runs of a full derivation go together, and take no longer than one.
  const bool is_large = work_at(*task_, set.shape) > kModerateWork / 16;
  const bool has_real_output =
      std::ranges::any_of(set.answers, [](const Answer& answer) { return is_floating(answer.margin.type); });
  const bool starts_rough = set.terms == Case::Terms::none && is_large && has_real_output && !task_->tolerance &&
                            !set.partial && set.pattern() != Pattern::masks;
  set.terms = starts_rough ? Case::Terms::rough : Case::Terms::full;
  on_the_clock(set, [&] { hone::derive_terms(reference_.value(), set); });
  set.accepted.clear();
  return true;
}

bool Oracle::add_step_round(Case& set, int idle_rounds) {
  constexpr int kMostRounds = 24;
  if (set.terms != Case::Terms::full || set.dropped || set.step_rounds >= kMostRounds ||
      coarsest_roundoff(set.inputs) == 0)
    return false;
  on_the_clock(set, [&] {
    try {
      hone::add_step_round(reference_.value(), set, idle_rounds);
    } catch (const BadInput&) {
      // The perturbed inputs have left the task's domain.
      set.step_rounds = kMostRounds;
    }
  });
  ++set.step_rounds;
  return true;
}

/// Does some of the work on a case. The task's own code must bear mild inputs, but may fail on unusual ones.
template <class Work>
void Oracle::on_the_clock(Case& set, const Work& work) {
  const Stopwatch stopwatch;
  const bool is_hard = set.distribution->is_hard();
  // A loop that waits for convergence may never end on NaN.
  if (reference_) reference_->timeout_s = is_hard ? std::min(timeout_s_, 5 + 50 * slowest_case_s_) : timeout_s_;
  // The reference and the kernels then take turns at the memory.
  const bool takes_turns = has_room_for_one_set(set.shape);
  if (takes_turns) session_.release_memory(/*amid_judging=*/!set.inputs.empty());
  try {
    work();
    if (takes_turns) session_.release_memory(/*amid_judging=*/true);
  } catch (const BadInput&) {
    const std::string unusual = is_hard                               ? inputs_called(*set.distribution)
                                : has_empty_tensor(*task_, set.shape) ? kEmptyTensors
                                : !set.scalars.empty()                ? kOtherScalars
                                : set.varies_files                    ? kVariedFiles
                                                                      : "";
    if (unusual.empty()) throw;
    add_once(refused_, unusual);
    set.dropped = true;
  }
  set.seconds += stopwatch.seconds();
  seconds_spent_ += stopwatch.seconds();
  if (!is_hard) slowest_case_s_ = std::max(slowest_case_s_, set.seconds);
}

std::string Oracle::objection(Case& set, const Buffers& outputs) {
  if (!set.distribution->is_hard() && set.scalars.empty()) return ask_check(set, outputs);
  // A check may not have been written with such values in mind, and then fails on them or refuses the reference too.
  std::string objection;
  on_the_clock(set, [&] {
    objection = ask_check(set, outputs);
    if (!objection.empty() && !set.answers.empty() && !ask_check(set, rounded_truth(set)).empty()) objection.clear();
  });
  return set.dropped ? "" : objection;
}

Buffers Oracle::rounded_truth(const Case& set) {
  Buffers own;
  for (const Answer& answer : set.answers) {
    const Buffer& truth = answer.truth;
    convert(session_.device(), truth,
            own.emplace_back(session_.private_arena().allocate(truth.name, answer.margin.type, truth.count)));
  }
  return own;
}

std::string Oracle::ask_check(const Case& set, const Buffers& outputs) {
  DeviceSession& host = check_.value().session();
  Buffers given;
  const auto offer = [&](const Buffer& buffer, const std::string& name) {
    if (!task_->check->mentions(name)) return;
    convert(host.device(), moved(buffer, session_, host), given.emplace_back(widened(host, buffer, name, Role::inout)));
  };
  for (const Buffer& output : outputs) offer(output, output.name);
  for (const Buffer& input : set.inputs)
    offer(input, find_named(outputs, input.name) != nullptr ? "initial_" + input.name : input.name);
  for (const Answer& answer : set.answers) offer(answer.truth, "expected_" + answer.truth.name);
  const Buffer reason =
      given.emplace_back(host.trusted_arena().allocate(kReasonBuffer, Role::out, Type::u8, kLongestReason));
  host.device().set(reason.data(), 0, reason.size());
  check_->run(set.shape, set.scalars, given, timeout_s_);
  std::string text(kLongestReason, '\0');
  host.device().download(text.data(), reason.data(), text.size());
  return printable(text.substr(0, text.find('\0')));
}

Strings Oracle::not_drawn() const {
  Strings phrases = drawer_.not_drawn();
  if (const Strings fixed = fixed_scalars(*task_); !fixed.empty()) phrases.push_back("other values of " + join(fixed));
  for (const std::string& refused : refused_) phrases.push_back(refused + ", on which the task's own code fails");
  return phrases;
}

bool Oracle::runs_on_device() const {
  if (session_.info().judges_in_host_memory()) return session_.info().is_host();
  return reference_ && &reference_->session() == &session_ && (!generate_ || &generate_->session() == &session_) &&
         !check_;
}

Scope Oracle::mean_sums(const std::vector<CaseRef>& sets) const {
  Scope means;
  for (const std::string& name : task_->summed_inputs()) {
    double total = 0;
    for (const CaseRef& set : sets) {
      const Buffer& input = *find_named(set->inputs, name);
      total += session_.device().sweep(Survey{input.elements(), infinity()}, input.count).sum;
    }
    means[name] = total / static_cast<double>(sets.size());
  }
  return means;
}

bool Oracle::holds(const Shape& shape) const {
  return std::ranges::any_of(
      cases_, [&](const auto& kept) { return kept.first.first == seed_ && kept.second->shape == shape; });
}

void Oracle::done_with(const Shape& shape) {
  const double large =
      session_.info().judges_in_host_memory() ? 16 << 20 : static_cast<double>(session_.info().memory_bytes) / 64;
  std::erase_if(cases_, [&](const auto& kept) { return kept.second->shape == shape && kept.second->bytes() > large; });
}

/// Where f64 would not fit, f32 must do for the truth, unless the task itself has f64.
bool Oracle::is_wide_at(const Shape& shape) const {
  if (!reference_ || !reference_->widens()) return false;
  const bool needs_f64 =
      reference_->is_portable() && std::ranges::count(task_->tensors(), Type::f64, &Argument::type) > 0;
  return needs_f64 || bytes_needed(shape, 2, true) < usable_bytes();
}

/// Beside a reference in Python, such kernels as its baselines hold results of their own.
double Oracle::usable_bytes() const {
  return (reference_ && reference_->is_python() ? 0.6 : 0.8) * static_cast<double>(session_.info().memory_bytes);
}

bool Oracle::has_room_for_one_set(const Shape& shape) const { return bytes_needed(shape, 2) > usable_bytes(); }

double Oracle::bytes_needed(const Shape& shape, int cases) const {
  return bytes_needed(shape, cases, is_wide_at(shape));
}

double Oracle::bytes_needed(const Shape& shape, int cases, bool wide) const {
  const Scope scope = task_->scope_at(shape);
  double bytes = reference_ ? reference_->workspace_bytes(shape, wide) : 0;
  for (const Argument& tensor : task_->tensors()) {
    bytes += byte_count(tensor, scope) * (tensor.is_input() ? 1 + cases : 1);
    // The truth, and the derived terms.
    if (tensor.is_output() && reference_)
      bytes += cases * element_count(tensor, scope) * (size_of(reference_->type_of(tensor, wide)) + sizeof(unsigned));
  }
  return bytes;
}

bool Oracle::make_room(double bytes) {
  constexpr double kAlwaysFits = 32 << 20;
  // A GPU refuses what it lacks, but the host promises it and kills a process later.
  const auto fits = [&] {
    return bytes <
           (session_.info().judges_in_host_memory() ? 0.8 : 0.95) * static_cast<double>(session_.device().free_bytes());
  };
  if (bytes < kAlwaysFits || fits()) return true;
  release_memory();
  return fits();
}

void Oracle::release_memory() {
  cases_.clear();
  session_.release_memory();
}

}  // namespace hone
