#include "worker/program.hpp"

#include "backend/python/signature.hpp"
#include "base/hash.hpp"
#include "source/python_source.hpp"

namespace hone {

Program::Program(TaskRef task, KernelRef kernel, const Params& params, DeviceInfo device, Builders& builders,
                 std::vector<Shape> expected)
    : task_(std::move(task)),
      kernel_(std::move(kernel)),
      plan_(make_plan(*task_, *kernel_, params)),
      device_(std::move(device)),
      builders_(builders),
      expected_(std::move(expected)),
      runtime_(kernel_->runtime(device_.is_gpu)) {}

double Program::first_timeout(double timeout_s) const {
  constexpr double kSecondsToCompile = 180;
  constexpr double kSecondsToImport = 10;
  if (runtime_ == Runtime::native) return timeout_s;
  return compiles_as_it_runs(kernel_->with_modules()) ? timeout_s + kSecondsToCompile
                                                      : std::max(timeout_s, kSecondsToImport);
}

BuildJob Program::job_for(const Binding& binding) const {
  if (runtime_ == Runtime::native) return binding.build_job();
  return python_job(*task_, *kernel_, plan_, binding.macros(), device_, expected_);
}

const Expression* Program::excludes(const Shape& shape, const Scope& scalars) const {
  return plan_.requirements.empty() ? nullptr : plan_.excludes(task_->scope_at(shape, scalars), device_.processors);
}

std::optional<std::shared_future<Binary>> Program::prefetch(const Shape& shape,
                                                            const std::optional<std::stop_token>& ahead) {
  try {
    if (excludes(shape) != nullptr) return std::nullopt;
    const Binding binding(*task_, *kernel_, plan_, shape, device_);
    if (binding.launch_obstacle(nullptr).empty()) return builders_.build(job_for(binding), device_, ahead);
  } catch (const BadInput&) {
    // `call_at` reports it.
  } catch (const MachineFault&) {
    // `call_at` reports it.
  }
  return std::nullopt;
}

std::optional<std::string> Program::code_at(const Shape& shape) {
  const std::variant<Call, Rejection> bound = bind_on_paper(shape);
  const auto* call = std::get_if<Call>(&bound);
  if (call == nullptr) return std::nullopt;
  Strings parts = {call->setting, call->binary->image, call->signature, pack(WorkRequest{.actions = call->setup}).text,
                   pack(WorkRequest{.actions = call->actions}).text};
  append(parts, names_of(call->binary->symbols));
  for (const Buffer& buffer : call->buffers) parts.push_back(std::to_string(buffer.count));
  return hash_of(parts);
}

std::variant<Call, Rejection> Program::bind_on_paper(const Shape& shape) {
  Buffers placeholders;
  for (const Argument& tensor : task_->tensors()) placeholders.push_back({.name = tensor.name});
  return bind(shape, placeholders, nullptr, {});
}

std::optional<Rejection> Program::check_build(const Shape& shape) {
  const std::variant<Call, Rejection> bound = bind_on_paper(shape);
  return std::holds_alternative<Rejection>(bound) ? std::optional(std::get<Rejection>(bound)) : std::nullopt;
}

std::variant<Call, Rejection> Program::call_at(const Shape& shape, Buffers tensors, Arena& arena,
                                               const Scope& scalars) {
  return bind(shape, std::move(tensors), &arena, scalars);
}

std::variant<Call, Rejection> Program::bind(const Shape& shape, Buffers buffers, Arena* arena, const Scope& scalars) {
  try {
    const Binding binding(*task_, *kernel_, plan_, shape, device_, scalars);
    if (std::string obstacle = binding.launch_obstacle(nullptr); !obstacle.empty())
      return Rejection{Verdict::crash, obstacle};
    std::shared_ptr<const Binary>& binary = binaries_[to_string(binding.macros())];
    if (!binary) binary = std::make_shared<Binary>(builders_.build(job_for(binding), device_).get());
    if (binary->image.empty()) return Rejection{Verdict::build_error, binary->error, binary->log};
    if (std::string obstacle = binding.launch_obstacle(binary.get()); !obstacle.empty())
      return Rejection{Verdict::crash, obstacle};

    double scratch_bytes = 0;
    for (const Argument& scratch : plan_.scratch) {
      scratch_bytes += byte_count(scratch, binding.scope());
      if (scratch_bytes > static_cast<double>(device_.memory_bytes) / 2) {
        return Rejection{Verdict::unsupported,
                         fmt::format("{}: its scratch needs {} at {}, over half of the device's memory",
                                     to_string(scratch.where), format_bytes(scratch_bytes), to_string(shape))};
      }
      const auto count = static_cast<std::uint64_t>(std::max(element_count(scratch, binding.scope()), 1.0));
      buffers.push_back(arena != nullptr ? arena->allocate(scratch.name, Role::scratch, scratch.type, count)
                                         : Buffer{.name = scratch.name, .count = count});
    }

    Call call{.binary = binary, .buffers = buffers, .setting = to_string(shape)};
    for (const auto& [name, value] : scalars) call.setting += fmt::format(",{}={}", name, to_real(value));
    if (runtime_ != Runtime::native) {
      std::vector<Typed> typed;
      for (const Buffer& buffer : buffers) typed.push_back({buffer.name, buffer.type, buffer.count});
      call.signature = python_signature(*task_, plan_, binding.scope(), device_, typed);
      call.actions = {Action()};
      return call;
    }
    if (arena == nullptr) width_notes_ = binding.width_notes(*binary);
    std::vector<std::size_t> sizes;
    for (const Buffer& buffer : buffers) sizes.push_back(buffer.size());
    for (const Action& action : binding.actions(*binary, names_of(buffers), sizes)) {
      (action.kind == Step::Kind::setup ? call.setup : call.actions).push_back(action);
    }
    return call;
  } catch (const BadInput& error) {
    return Rejection{Verdict::build_error, error.what()};
  } catch (const MachineFault& fault) {
    return Rejection{Verdict::error, fault.what()};
  }
}

}  // namespace hone
