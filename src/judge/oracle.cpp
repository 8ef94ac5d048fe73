#include "judge/oracle.hpp"

#include <algorithm>

#include "base/clock.hpp"
#include "base/hash.hpp"
#include "judge/lower.hpp"

namespace hone {

Oracle::Oracle(TaskRef task, Site& site, std::function<Site&()> host, const Shape& first_shape)
    : task_(std::move(task)), site_(site), host_(std::move(host)) {
  if (task_->portable_reference || task_->kernel_reference) reference_.emplace(task_, reference_site(), first_shape);
  if (task_->generate)
    generate_.emplace(task_, lower(*task_, *task_->generate, Language::cpp, Type::f64, false), "generate function",
                      host_(), first_shape);
  if (task_->check)
    check_.emplace(task_, lower(*task_, *task_->check, Language::cpp, Type::f64, true), "check function", host_(),
                   first_shape);
}

Site& Oracle::reference_site() const {
  if (task_->portable_reference) {
    const auto is_serial = [](const Stage& stage) { return stage.indices.empty(); };
    return site_.info().copies || std::ranges::all_of(task_->portable_reference->stages, is_serial) ? host_() : site_;
  }
  const Kernel& kernel = *task_->kernel_reference;
  const std::string obstacle = incompatibility(kernel, site_.info());
  if (obstacle.empty()) return site_;
  if (incompatibility(kernel, host_().info()).empty()) return host_();
  throw BadInput({kernel.name}, "the reference cannot run here: {}; or give the task a portable reference", obstacle);
}

void Oracle::await_reference(const Shape& shape) {
  if (!reference_) return;
  if (!knows(shape))
    throw BadInput({task_->kernel_reference->name}, "the reference's `require` excludes {}; choose another shape",
                   to_string(shape));
  const bool falls_back = reference_->is_portable() && reference_->site().info().is_gpu && !reference_->builds(shape);
  if (falls_back) reference_.emplace(task_, host_(), shape);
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
  if (lasting) lasting_seed_ = seed;
  std::erase_if(cases_, [&](const auto& kept) {
    const bool stale = kept.first.first != seed_ && kept.first.first != lasting_seed_;
    if (stale) kept_bytes_ -= bytes_of_case(kept.second->shape);
    return stale;
  });
}

void Oracle::forget_cases() {
  cases_.clear();
  kept_bytes_ = 0;
}

CaseRef Oracle::case_at(const Shape& shape, const Distribution& distribution, int ordinal) {
  const std::uint64_t seed = derive_seed(seed_, fmt::format("{} {} {}", to_string(shape), distribution.name, ordinal));
  if (const auto found = cases_.find({seed_, seed}); found != cases_.end()) return found->second;
  const Stopwatch stopwatch;
  if (kept_bytes_ > static_cast<double>(site_.info().memory_bytes) / 3) forget_cases();
  make_room(bytes_needed(shape, 1));
  auto made = std::make_shared<Case>(make_case(shape, distribution, seed));
  made->seconds = stopwatch.seconds();
  seconds_spent_ += made->seconds;
  kept_bytes_ += bytes_of_case(shape);
  return cases_[{seed_, seed}] = made;
}

bool Oracle::runs_on_device() const {
  if (site_.info().judges_in_host_memory()) return site_.info().is_host();
  return reference_ && &reference_->site() == &site_ && !generate_ && !check_;
}

bool Oracle::holds(const Shape& shape) const {
  return std::ranges::any_of(
      cases_, [&](const auto& kept) { return kept.first.first == seed_ && kept.second->shape == shape; });
}

Case Oracle::make_case(const Shape& shape, const Distribution& distribution, std::uint64_t seed) {
  Site& thinking = reference_ ? reference_->site() : site_;
  Site& drawing = generate_ ? generate_->site() : thinking;
  Case made{.shape = shape, .distribution = &distribution, .seed = seed};
  made.inputs = draw_inputs(*task_, shape, distribution, seed, drawing);
  if (generate_) amend_inputs(*generate_, shape, made.inputs, seed, timeout_s_);
  for (Buffer& input : made.inputs) input = moved(input, drawing, thinking);

  if (reference_) {
    const Answers answers = derive_answers(*task_, *reference_, shape, made.inputs, seed, timeout_s_);
    if (&distribution == distributions().data()) expects_non_finite_ = expects_non_finite_ || answers.has_non_finite;
    made.dropped = answers.overflows || (answers.has_non_finite && !expects_non_finite_);
    for (const Answer& answer : answers.outputs) {
      made.answers.push_back(
          {moved(answer.truth, thinking, site_), moved(answer.allowed, thinking, site_), answer.mean});
    }
  }
  for (Buffer& input : made.inputs) input = moved(input, thinking, site_);
  return made;
}

std::string Oracle::objection(const Case& inputs, const Buffers& outputs) {
  Site& host = check_.value().site();
  Buffers given;
  const auto offer = [&](const Buffer& buffer, const std::string& name) {
    if (!task_->check->mentions(name)) return;
    convert(host.device(), moved(buffer, site_, host), given.emplace_back(widened(host, buffer, name, Role::inout)));
  };
  for (const Buffer& output : outputs) offer(output, output.name);
  for (const Buffer& input : inputs.inputs)
    offer(input, find_named(outputs, input.name) != nullptr ? "initial_" + input.name : input.name);
  for (const Answer& answer : inputs.answers) offer(answer.truth, "expected_" + answer.truth.name);
  const Buffer reason =
      given.emplace_back(host.trusted_arena().allocate(kReasonBuffer, Role::out, Type::u8, kLongestReason));
  host.device().set(reason.data(), 0, reason.size());
  check_->run(inputs.shape, given, timeout_s_);
  std::string text(kLongestReason, '\0');
  host.device().download(text.data(), reason.data(), text.size());
  return printable(text.substr(0, text.find('\0')));
}

double Oracle::bytes_of_case(const Shape& shape) const {
  const Scope scope = task_->scope_at(shape);
  double bytes = 0;
  for (const Argument& tensor : task_->tensors()) {
    if (tensor.is_input()) bytes += byte_count(tensor, scope);
    if (tensor.is_output())
      bytes += is_floating(tensor.type) ? 12 * element_count(tensor, scope) : byte_count(tensor, scope);
  }
  return bytes;
}

double Oracle::bytes_needed(const Shape& shape, int cases) const {
  const Scope scope = task_->scope_at(shape);
  double arguments = 0;
  for (const Argument& tensor : task_->tensors()) arguments += byte_count(tensor, scope);
  const double workspace = workspace_bytes(*task_, shape);
  // A single case is made before the kernel's arguments are allocated, so the two need not fit together.
  return cases * bytes_of_case(shape) + (cases > 1 ? arguments + workspace : std::max(arguments, workspace));
}

bool Oracle::make_room(double bytes) {
  constexpr double kAlwaysFits = 32 << 20;
  // A GPU refuses what it lacks, but the host promises it and kills a process later.
  const auto fits = [&] {
    return bytes <
           (site_.info().judges_in_host_memory() ? 0.8 : 0.95) * static_cast<double>(site_.device().free_bytes());
  };
  if (bytes < kAlwaysFits || fits()) return true;
  release_memory();
  return fits();
}

void Oracle::release_memory() {
  forget_cases();
  site_.release_memory();
}

}  // namespace hone
