#include "judge/reference.hpp"

#include "base/hash.hpp"
#include "judge/lower.hpp"

namespace hone {
namespace {

KernelRef reference_kernel(const Task& task, const Site& site, Type real) {
  if (!task.portable_reference) return task.kernel_reference;
  return lower(task, *task.portable_reference, site.backend().languages().front(), real, false);
}

}  // namespace

Reference::Reference(TaskRef task, Site& site, const Shape& first_shape)
    : task_(std::move(task)), exact_(task_, reference_kernel(*task_, site, Type::f64), "reference", site, first_shape) {
  if (task_->portable_reference)
    rounded_.emplace(task_, reference_kernel(*task_, site, Type::f32), "reference", site, first_shape);
}

bool Reference::builds(const Shape& shape) {
  return !exact_.build_failure(shape) && !(rounded_ && rounded_->build_failure(shape));
}

void Reference::require_build(const Shape& shape) {
  if (const std::optional<Rejection> failure = exact_.build_failure(shape)) exact_.fail(*failure, shape);
  if (const std::optional<Rejection> failure = rounded_ ? rounded_->build_failure(shape) : std::nullopt)
    exact_.fail(*failure, shape);
}

Buffers Reference::workspace(const Shape& shape) const {
  const Scope scope = task_->scope_at(shape);
  Buffers buffers;
  for (const Argument& tensor : task_->tensors()) {
    const Type type = is_portable() && is_floating(tensor.type) ? Type::f64 : tensor.type;
    buffers.push_back(site().trusted_arena().allocate(tensor.name, tensor.role, type,
                                                      static_cast<std::uint64_t>(element_count(tensor, scope))));
  }
  return buffers;
}

Buffers Reference::run(const Shape& shape, const Buffers& inputs, Buffers workspace, const Variation& variation,
                       double timeout_s) {
  Buffers outputs;
  for (Buffer& buffer : workspace) {
    if (variation.in_f32 && is_floating(buffer.type)) buffer.type = Type::f32;
    if (const Buffer* input = find_named(inputs, buffer.name)) {
      load(*input, buffer, variation);
    } else {
      site().device().set(buffer.data(), find_named(task_->arguments, buffer.name)->zeroed ? 0 : kUnwrittenByte,
                          buffer.size());
    }
    if (buffer.role != Role::in) outputs.push_back(buffer);
  }
  (variation.in_f32 ? rounded_.value() : exact_).run(shape, workspace, timeout_s);
  return outputs;
}

void Reference::load(const Buffer& input, const Buffer& into, const Variation& variation) const {
  if (!is_floating(input.type)) return convert(site().device(), input, into);
  const double factor = variation.negated && may_negate(*task_, input.name) ? -1 : 1;
  site().device().sweep(Convert{input.elements(), into.elements(), factor, variation.noise, variation.one_in,
                                derive_seed(variation.seed, input.name)},
                        input.count);
}

}  // namespace hone
