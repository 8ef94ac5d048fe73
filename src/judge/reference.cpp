#include "judge/reference.hpp"

#include <algorithm>
#include <bit>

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

Reference::Runs::Runs(Reference& reference, const Shape& shape, const Buffers& inputs,
                      std::vector<Variation> variations, double timeout_s)
    : reference_(reference),
      shape_(shape),
      inputs_(inputs),
      waiting_(variations.begin(), variations.end()),
      timeout_s_(timeout_s) {
  const Task& task = *reference.task_;
  Site& site = reference.site();
  if (reference.is_portable()) {
    constexpr double kAlwaysFits = 16 << 20;
    const double each = workspace_bytes(task, shape);
    const auto wanted = static_cast<double>(variations.size());
    const double room =
        site.info().is_gpu && wanted * each > kAlwaysFits ? static_cast<double>(site.device().free_bytes()) / 8 : 0;
    copies_ = static_cast<std::size_t>(std::clamp(std::max(room, kAlwaysFits) / each, 1.0, wanted));
    // A size that does not follow the free memory lets the next set reuse the blocks.
    if (static_cast<double>(copies_) < wanted) copies_ = std::bit_floor(copies_);
  }
  for (const Argument& tensor : task.tensors()) {
    const Type type = reference.is_portable() && is_floating(tensor.type) ? Type::f64 : tensor.type;
    const auto count = static_cast<std::uint64_t>(element_count(tensor, task.scope_at(shape)));
    workspace_.push_back(site.trusted_arena().allocate(tensor.name, tensor.role, type, copies_ * count));
  }
}

const Buffers& Reference::Runs::next() {
  if (!finished_.empty()) finished_.pop_front();
  if (finished_.empty()) run_batch();
  return finished_.front();
}

/// All is loaded before anything runs, as a GPU is slow to turn from the judge's process to the reference's.
void Reference::Runs::run_batch() {
  Buffers in_f32;
  for (; finished_.size() < copies_ && !waiting_.empty() && in_f32.empty(); waiting_.pop_front()) {
    Buffers parts;
    for (const Buffer& whole : workspace_)
      load(parts.emplace_back(copy_of(whole, finished_.size(), waiting_.front().in_f32)), waiting_.front());
    if (waiting_.front().in_f32) in_f32 = parts;
    std::erase_if(parts, [](const Buffer& part) { return part.role == Role::in; });
    finished_.push_back(parts);
  }
  const std::size_t exact_runs = finished_.size() - (in_f32.empty() ? 0 : 1);
  if (exact_runs > 0) reference_.exact_.run(shape_, workspace_, timeout_s_, exact_runs);
  if (!in_f32.empty()) reference_.rounded_.value().run(shape_, in_f32, timeout_s_);
}

Buffer Reference::Runs::copy_of(const Buffer& whole, std::size_t copy, bool in_f32) const {
  Buffer part = whole;
  part.count /= copies_;
  part.offset += copy * part.size();
  if (in_f32 && is_floating(part.type)) part.type = Type::f32;
  return part;
}

void Reference::Runs::load(const Buffer& into, const Variation& variation) const {
  const Task& task = *reference_.task_;
  Device& device = reference_.site().device();
  const Buffer* input = find_named(inputs_, into.name);
  if (input == nullptr)
    return device.set(into.data(), find_named(task.arguments, into.name)->zeroed ? 0 : kUnwrittenByte, into.size());
  if (!is_floating(input->type)) return convert(device, *input, into);
  const double factor = variation.negated && may_negate(task, into.name) ? -1 : 1;
  device.sweep(Convert{input->elements(), into.elements(), factor, variation.noise, variation.one_in,
                       derive_seed(variation.seed, into.name)},
               into.count);
}

double workspace_bytes(const Task& task, const Shape& shape) {
  const Scope scope = task.scope_at(shape);
  double bytes = 0;
  for (const Argument& tensor : task.tensors()) {
    bytes += is_floating(tensor.type) && !task.kernel_reference ? 8 * element_count(tensor, scope)
                                                                : byte_count(tensor, scope);
  }
  if (task.portable_reference) {
    for (const Argument& scratch : task.portable_reference->file.scratch) bytes += byte_count(scratch, scope);
  }
  return bytes;
}

}  // namespace hone
