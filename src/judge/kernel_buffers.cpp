#include "judge/kernel_buffers.hpp"

#include <algorithm>
#include <array>

#include "base/random.hpp"
#include "judge/convert.hpp"
#include "judge/gaps.hpp"

namespace hone {
namespace {

/// NaN, a huge positive and a huge negative number in every type. One is not enough: `fmaxf` ignores NaN, and all ones
/// are a fine integer.
constexpr std::array<std::uint8_t, 3> kPoisons = {0xff, 0x7b, 0xfb};

Bits digest_key() {
  static const Bits key = scramble(fresh_seed());
  return key;
}

Rejection stray_write(const Buffer& buffer, const Tally& strays) {
  return {Verdict::violation,
          fmt::format("it writes {} of '{}'", strays.first + 8 <= buffer.offset ? "before the start" : "past the end",
                      buffer.name)};
}

}  // namespace

KernelBuffers::KernelBuffers(DeviceSession& session, Oracle& oracle, Shape shape, const Placement& placement)
    : device_(session.device()), oracle_(oracle), shape_(std::move(shape)) {
  const Scope scope = oracle.task().scope_at(shape_);
  for (const Argument& tensor : oracle.task().tensors()) {
    oracle.make_room(byte_count(tensor, scope));
    const auto count = static_cast<std::uint64_t>(element_count(tensor, scope));
    const int offset = placement.offsets.contains(tensor.name) ? placement.offsets.at(tensor.name) : 0;
    Buffer& buffer = tensors_.emplace_back(
        session.kernel_arena().allocate(tensor.name, tensor.role, tensor.type, count + offset / size_of(tensor.type)));
    buffer.offset += offset;
    buffer.count = count;
  }
  for (const std::string& name : placement.in_place) {
    const Buffer& output = *find_named(tensors_, name);
    aliases_.push_back(input_within_[name] = find_named(oracle.task().arguments, name)->may_be);
    Buffer& input = *std::ranges::find(tensors_, aliases_.back(), &Buffer::name);
    input = {input.name, Role::inout, input.type, output.count, output.block, output.offset};
  }
}

void KernelBuffers::stage(const CaseRef& inputs, const Buffers& buffers, int turn) {
  if (std::exchange(case_, inputs) != inputs) inputs_loaded_ = false;
  poison_ = kPoisons[(inputs->seed % kPoisons.size() + turn) % kPoisons.size()];
  if (!inputs_loaded_) {
    input_poison_ = poison_;
    input_digests_.clear();
  }
  for (const Buffer& buffer : buffers) {
    if (contains(aliases_, buffer.name) || (buffer.role == Role::in && inputs_loaded_)) continue;
    load(buffer, poison_);
    poison_gaps(device_, oracle_.task(), shape_, buffer, poison_);
    // A digest is made of whole words, so one that starts within a word differs from the original's, as does one with gaps.
    if (buffer.role == Role::in &&
        (buffer.offset % 8 != 0 || !find_named(oracle_.task().arguments, buffer.name)->used.empty()))
      input_digests_[buffer.name] = inspect(buffer, poison_).digest;
  }
  inputs_loaded_ = true;
}

void KernelBuffers::load(const Buffer& buffer, std::uint8_t poison) {
  const Block& block = *buffer.block;
  const Buffer* input =
      find_named(case_->inputs, input_within_.contains(buffer.name) ? input_within_[buffer.name] : buffer.name);
  const Argument* argument = find_named(oracle_.task().arguments, buffer.name);
  const bool zeroed = argument != nullptr && argument->zeroed;
  if (input == nullptr && !zeroed) return device_.set(block.address, poison, block.size);

  const std::size_t end = buffer.offset + buffer.size();
  if (buffer.offset > 0) device_.set(block.address, poison, buffer.offset);
  if (end < block.size) device_.set(block.address + end, poison, block.size - end);
  zeroed ? device_.set(buffer.data(), 0, buffer.size()) : device_.copy(buffer.data(), input->data(), buffer.size());
}

Tally KernelBuffers::inspect(const Buffer& buffer, std::uint8_t poison) {
  const Inspect sweep{reinterpret_cast<const Bits*>(buffer.block->address), buffer.offset,
                      buffer.offset + buffer.size(), repeated(poison, 8), digest_key()};
  return device_.sweep(sweep, buffer.block->size / 8);
}

Finding KernelBuffers::examine(const Buffers& buffers, bool host_code) {
  Bits digest = 0;
  for (const Buffer& buffer : buffers) {
    if ((buffer.role == Role::in && !host_code) || contains(aliases_, buffer.name)) continue;
    if (buffer.role != Role::in) {
      if (auto rejection = check_gaps(device_, oracle_.task(), *case_, buffer, poison_)) return {rejection};
    }
    const Tally tally = inspect(buffer, buffer.role == Role::in ? input_poison_ : poison_);
    if (tally.count > 0) return {stray_write(buffer, tally)};
    if (buffer.role == Role::out || buffer.role == Role::inout) digest = scramble(digest + tally.digest);
    if (buffer.role == Role::in && tally.digest != digest_of_input(buffer.name)) {
      return {Rejection{Verdict::violation, fmt::format("it changes the input '{}'", buffer.name)}};
    }
  }
  if (const auto known = case_->accepted.find(digest); known != case_->accepted.end())
    return {.errors = known->second, .digest = digest};
  Finding finding = judge_outputs(oracle_, *case_, outputs(), poison_);
  finding.digest = digest;
  constexpr std::size_t kMostAccepted = 64;
  if (!finding.rejection && case_->accepted.size() < kMostAccepted) case_->accepted[digest] = finding.errors;
  return finding;
}

Bits KernelBuffers::digest_of_input(const std::string& name) {
  if (!input_digests_.contains(name)) {
    // The original has no slack, but may end within a word: allocations are whole words.
    const Buffer& input = *find_named(case_->inputs, name);
    const Inspect sweep{reinterpret_cast<const Bits*>(input.data()), 0, input.size(), 0, digest_key()};
    input_digests_[name] = device_.sweep(sweep, (input.size() + 7) / 8).digest;
  }
  return input_digests_[name];
}

Strings KernelBuffers::weaknesses(const CaseRef& inputs) {
  while (oracle_.derive_terms(*inputs)) {
  }
  stage(inputs, tensors_, 0);
  for (const Answer& answer : inputs->answers) convert(device_, answer.truth, *find_named(tensors_, answer.truth.name));
  Strings found;
  // One output at a time is faked, with the others right.
  for (const Buffer& output : outputs()) {
    const auto passes = [&] {
      if (oracle_.task().check) return oracle_.objection(*inputs, outputs()).empty();
      return !compare_output(oracle_, *inputs, output, poison_).rejection;
    };
    const auto passes_as = [&](double constant) {
      device_.sweep(Fill{output.elements(), Fill::Law::uniform, constant, 0, 0}, output.count);
      return passes();
    };
    std::string fake;
    if (passes_as(0)) fake = "zeros";
    // One number is always a constant, but not one that a kernel could know.
    if (fake.empty() && output.count > 1 && !inputs->answers.empty() && passes_as(answer_for(*inputs, output).mean))
      fake = "a constant";
    for (const Buffer& input : inputs->inputs) {
      if (!fake.empty() || input.count != output.count) continue;
      convert(device_, input, output);
      if (passes()) fake = fmt::format("a copy of '{}'", input.name);
    }
    if (!fake.empty()) {
      found.push_back(fmt::format("the task is weak: {}{} would pass for '{}'; change its [inputs], tolerance or check",
                                  shape_.empty() ? "" : "at " + to_string(shape_) + ", ", fake, output.name));
    }
    if (!inputs->answers.empty()) convert(device_, answer_for(*inputs, output).truth, output);
  }
  return found;
}

Buffers KernelBuffers::outputs() const {
  Buffers found = tensors_;
  std::erase_if(found,
                [&](const Buffer& buffer) { return buffer.role == Role::in || contains(aliases_, buffer.name); });
  return found;
}

}  // namespace hone
