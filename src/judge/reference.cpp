#include "judge/reference.hpp"

#include <algorithm>
#include <bit>

#include "base/hash.hpp"
#include "judge/convert.hpp"
#include "judge/domain.hpp"
#include "judge/gaps.hpp"
#include "judge/lower.hpp"
#include "source/python_source.hpp"

namespace hone {
namespace {

KernelRef reference_kernel(const Task& task, const DeviceSession& session, Type real) {
  if (!task.portable_reference) return task.kernel_reference;
  return lower(task, *task.portable_reference, session.backend().languages().front(), real, false);
}

/// See python/hone_worker/moved_sums.py.
KernelRef with_moved_sums(const Task& task) {
  const Kernel& kernel = *task.kernel_reference;
  auto moved = std::make_shared<Kernel>(kernel);
  moved->source += "\nhone_moves_sums = True\n";
  moved->hash = hash_of({kernel.hash, "moved"});
  return moved;
}

/// Code that is compiled for its types would misread wider tensors.
bool may_widen(const Task& task) {
  if (task.portable_reference) return true;
  const Kernel& kernel = *task.kernel_reference;
  const auto is_narrow = [](const Argument& tensor) { return is_floating(tensor.type) && tensor.type != Type::f64; };
  return task.widens && kernel.language == Language::python && !compiles_as_it_runs(kernel.with_modules()) &&
         kernel.scratch.empty() && std::ranges::any_of(task.tensors(), is_narrow);
}

}  // namespace

Reference::Reference(TaskRef task, DeviceSession& session, DeviceSession& judged, const Shape& first_shape)
    : task_(std::move(task)),
      judged_(judged),
      main_(task_, reference_kernel(*task_, session, Type::f64), "reference", session, first_shape),
      widens_(may_widen(*task_)) {
  if (task_->portable_reference)
    in_f32_.emplace(task_, reference_kernel(*task_, session, Type::f32), "reference", session, first_shape);
  if (widens_ && is_python() && imports(task_->kernel_reference->with_modules(), "torch"))
    for_noise_.emplace(task_, with_moved_sums(*task_), "reference", session, first_shape);
}

Type Reference::type_of(const Argument& tensor, bool wide) const {
  if (!is_floating(tensor.type)) return tensor.type;
  return wide ? Type::f64 : is_portable() ? Type::f32 : tensor.type;
}

double Reference::workspace_bytes(const Shape& shape, bool wide) const {
  const Scope scope = task_->scope_at(shape);
  double bytes = 0;
  double largest = 0;
  for (const Argument& tensor : task_->tensors()) {
    const double own = element_count(tensor, scope) * size_of(type_of(tensor, wide));
    largest = std::max(largest, own);
    bytes += own;
  }
  // Python makes its results anew, and at least one value on the way.
  if (is_python()) bytes += 2 * largest;
  double scratch_bytes = 0;
  if (task_->portable_reference) {
    for (const Argument& scratch : task_->portable_reference->file.scratch) scratch_bytes += byte_count(scratch, scope);
  }
  // Scratch can take only half of a device's memory.
  return scratch_bytes + std::max(bytes, scratch_bytes);
}

bool Reference::builds(const Shape& shape) {
  return !main_.build_failure(shape) && !(in_f32_ && in_f32_->build_failure(shape));
}

void Reference::require_build(const Shape& shape) {
  for (const bool wide : {true, false}) {
    if (const std::optional<Rejection> failure = build_for(wide).build_failure(shape)) main_.fail(*failure, shape);
  }
}

Reference::Runs::Runs(Reference& reference, const Case& set, std::vector<Variation> variations)
    : reference_(reference),
      set_(set),
      inputs_(moved(set.inputs, reference.judged(), reference.session())),
      waiting_(variations.begin(), variations.end()) {
  const Task& task = reference.task();
  DeviceSession& session = reference.session();
  if (reference.is_portable() && variations.size() > 1) {
    constexpr double kAlwaysFits = 16 << 20;
    const double each = std::max(reference.workspace_bytes(set.shape, set.is_wide), 1.0);
    const auto wanted = static_cast<double>(variations.size());
    const double room = session.info().is_gpu && wanted * each > kAlwaysFits
                            ? static_cast<double>(session.device().free_bytes()) / 8
                            : 0;
    copies_ = static_cast<std::size_t>(std::clamp(std::max(room, kAlwaysFits) / each, 1.0, wanted));
    // A size that does not follow the free memory lets the next set reuse the blocks.
    if (static_cast<double>(copies_) < wanted) copies_ = std::bit_floor(copies_);
  }
  for (const Argument& tensor : task.tensors()) {
    const auto count = static_cast<std::uint64_t>(element_count(tensor, task.scope_at(set.shape)));
    workspace_.push_back(session.trusted_arena().allocate(tensor.name, tensor.role,
                                                          reference.type_of(tensor, set.is_wide), copies_ * count));
  }
}

Buffers Reference::Runs::next() {
  if (finished_.empty()) run_batch();
  const Buffers outputs = std::move(finished_.front());
  finished_.pop_front();
  for (const Buffer& output : outputs) fill_gaps(reference_.session().device(), reference_.task(), set_.shape, output);
  return moved(outputs, reference_.session(), reference_.judged());
}

/// All is loaded before anything runs, as a GPU is slow to turn from the judge's process to the reference's.
void Reference::Runs::run_batch() {
  const Scope own_scalars = waiting_.front().scalars;
  Buffers narrowed;
  while (finished_.size() < copies_ && !waiting_.empty() && narrowed.empty() &&
         waiting_.front().scalars == own_scalars) {
    const Variation& variation = waiting_.front();
    Buffers parts;
    for (const Buffer& whole : workspace_)
      load(parts.emplace_back(copy_of(whole, finished_.size(), set_.is_wide && !variation.narrow)), variation);
    if (variation.narrow) narrowed = parts;
    std::erase_if(parts, [](const Buffer& part) { return part.role == Role::in; });
    finished_.push_back(parts);
    waiting_.pop_front();
  }
  const Scope& scalars = own_scalars.empty() ? set_.scalars : own_scalars;
  const std::size_t alike = finished_.size() - (narrowed.empty() ? 0 : 1);
  if (alike > 0) reference_.build_for(set_.is_wide).run(set_.shape, scalars, workspace_, reference_.timeout_s, alike);
  if (narrowed.empty()) return;
  (reference_.for_noise_ ? *reference_.for_noise_ : reference_.build_for(false))
      .run(set_.shape, scalars, narrowed, reference_.timeout_s);
}

Buffer Reference::Runs::copy_of(const Buffer& whole, std::size_t copy, bool wide) const {
  Buffer part = whole;
  part.count /= copies_;
  part.offset += copy * part.size();
  part.type = reference_.type_of(*find_named(reference_.task().arguments, whole.name), wide);
  return part;
}

void Reference::Runs::load(const Buffer& into, const Variation& variation) const {
  const Task& task = reference_.task();
  Device& device = reference_.session().device();
  const Argument& argument = *find_named(task.arguments, into.name);
  const Buffer* input = find_named(inputs_, into.name);
  if (input == nullptr) return device.set(into.data(), argument.zeroed ? 0 : kUnwrittenByte, into.size());
  const InputRule* rule = rule_at(task.input_rules, into.name, set_.shape);
  if (!is_floating(input->type) || (rule != nullptr && rule->kind == InputRule::Kind::index))
    return convert(device, *input, into);
  if (variation.perturbations.contains(into.name)) {
    const auto columns = static_cast<Bits>(extents_of(argument, task.scope_at(set_.shape)).back());
    device.sweep(Perturb{input->elements(), into.elements(), columns, variation.perturbations.at(into.name)},
                 into.count);
    return;
  }
  const double factor = variation.negated && may_negate(task, into.name) ? -1 : 1;
  device.sweep(Convert{input->elements(), into.elements(), factor, variation.noise, variation.one_in,
                       derive_seed(variation.seed, into.name)},
               into.count);
}

}  // namespace hone
