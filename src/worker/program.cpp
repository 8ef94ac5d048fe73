#include "worker/program.hpp"

namespace hone {

Program::Program(TaskRef task, KernelRef kernel, Params params, DeviceInfo device, Builders& builders)
    : task_(std::move(task)),
      kernel_(std::move(kernel)),
      params_(std::move(params)),
      device_(std::move(device)),
      builders_(builders) {}

const Expression* Program::excludes(const Shape& shape) const {
  if (kernel_->requirements.empty()) return nullptr;
  // `require` may be what guards a `define` from dividing by zero, so it first goes without them.
  if (const Expression* unmet = unmet_requirement(*kernel_, with_params(task_->scope_at(shape), *kernel_, params_)))
    return unmet;
  try {
    return unmet_requirement(*kernel_, kernel_scope(*task_, *kernel_, params_, shape, device_.processors));
  } catch (const BadInput&) {
    return nullptr;  // `call_at` reports it
  }
}

void Program::prefetch(const Shape& shape) {
  try {
    if (excludes(shape) == nullptr)
      builders_.build(Binding(*task_, *kernel_, params_, shape, device_).build_job(), device_);
  } catch (const BadInput&) {
    // `call_at` reports it.
  }
}

std::optional<Rejection> Program::check_build(const Shape& shape) {
  Buffers placeholders;
  for (const Argument& tensor : task_->tensors()) placeholders.push_back({.name = tensor.name});
  const std::variant<Call, Rejection> bound = bind(shape, placeholders, nullptr);
  return std::holds_alternative<Rejection>(bound) ? std::optional(std::get<Rejection>(bound)) : std::nullopt;
}

std::variant<Call, Rejection> Program::call_at(const Shape& shape, Buffers tensors, Arena& arena) {
  return bind(shape, std::move(tensors), &arena);
}

std::variant<Call, Rejection> Program::bind(const Shape& shape, Buffers buffers, Arena* arena) {
  try {
    const Binding binding(*task_, *kernel_, params_, shape, device_);
    std::shared_ptr<const Binary>& binary = binaries_[to_string(binding.macros())];
    if (!binary) binary = std::make_shared<Binary>(builders_.build(binding.build_job(), device_).get());
    if (binary->image.empty()) return Rejection{Verdict::build_error, binary->error, binary->log};

    double scratch_bytes = 0;
    for (const Argument& scratch : kernel_->scratch) {
      scratch_bytes += byte_count(scratch, binding.scope());
      if (scratch_bytes > static_cast<double>(device_.memory_bytes) / 2) {
        return Rejection{Verdict::unsupported,
                         fmt::format("{}: its scratch needs {} at {}, over half of the device's memory",
                                     to_string(scratch.where), format_bytes(scratch_bytes), to_string(shape))};
      }
      const auto count = static_cast<std::uint64_t>(std::max(element_count(scratch, binding.scope()), 1.0));
      buffers.push_back(arena != nullptr ? arena->allocate(scratch.name, Role::scratch, scratch.type, count)
                                         : Buffer{.name = scratch.name});
    }

    std::vector<std::size_t> sizes;
    for (const Buffer& buffer : buffers) sizes.push_back(buffer.size());
    Call call{.binary = binary, .buffers = buffers, .shape = to_string(shape)};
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
