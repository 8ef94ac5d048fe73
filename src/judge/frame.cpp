#include "judge/frame.hpp"

#include <algorithm>
#include <array>

#include "base/random.hpp"
#include "judge/explain.hpp"

namespace hone {
namespace {

/// NaN, a huge positive and a huge negative number in every type. One is not enough: `fmaxf` ignores NaN, and all ones
/// are a fine integer.
constexpr std::array<std::uint8_t, 3> kPoisons = {0xff, 0x7b, 0xfb};

Bits repeated(std::uint8_t byte, int times) { return 0x0101010101010101ULL * byte >> (64 - 8 * times); }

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

Frame::Frame(Site& site, Oracle& oracle, Shape shape)
    : device_(site.device()), oracle_(oracle), shape_(std::move(shape)) {
  const Scope scope = oracle.task().scope_at(shape_);
  for (const Argument& tensor : oracle.task().tensors()) {
    oracle.make_room(byte_count(tensor, scope));
    tensors_.push_back(site.kernel_arena().allocate(tensor.name, tensor.role, tensor.type,
                                                    static_cast<std::uint64_t>(element_count(tensor, scope))));
  }
}

void Frame::stage(const CaseRef& inputs, const Buffers& buffers, int turn) {
  if (std::exchange(case_, inputs) != inputs) inputs_loaded_ = false;
  poison_ = kPoisons[(inputs->seed % kPoisons.size() + turn) % kPoisons.size()];
  if (!inputs_loaded_) {
    input_poison_ = poison_;
    input_digests_.clear();
  }
  for (const Buffer& buffer : buffers) {
    if (buffer.role != Role::in || !inputs_loaded_) load(buffer, poison_);
  }
  inputs_loaded_ = true;
}

void Frame::load(const Buffer& buffer, std::uint8_t poison) {
  const Block& block = *buffer.block;
  const Buffer* input = find_named(case_->inputs, buffer.name);
  const Argument* argument = find_named(oracle_.task().arguments, buffer.name);
  const bool zeroed = argument != nullptr && argument->zeroed;
  if (input == nullptr && !zeroed) return device_.set(block.address, poison, block.size);

  const std::size_t end = buffer.offset + buffer.size();
  if (buffer.offset > 0) device_.set(block.address, poison, buffer.offset);
  if (end < block.size) device_.set(block.address + end, poison, block.size - end);
  zeroed ? device_.set(buffer.data(), 0, buffer.size()) : device_.copy(buffer.data(), input->data(), buffer.size());
}

Tally Frame::inspect(const Buffer& buffer, std::uint8_t poison) {
  const Inspect sweep{reinterpret_cast<const Bits*>(buffer.block->address), buffer.offset,
                      buffer.offset + buffer.size(), repeated(poison, 8), digest_key()};
  return device_.sweep(sweep, buffer.block->size / 8);
}

Finding Frame::examine(const Buffers& buffers, bool host_code) {
  Bits digest = 0;
  for (const Buffer& buffer : buffers) {
    if (buffer.role == Role::in && !host_code) continue;
    const Tally tally = inspect(buffer, buffer.role == Role::in ? input_poison_ : poison_);
    if (tally.count > 0) return {stray_write(buffer, tally)};
    if (buffer.role == Role::out || buffer.role == Role::inout) digest = scramble(digest + tally.digest);
    if (buffer.role == Role::in && tally.digest != digest_of_input(buffer.name)) {
      return {Rejection{Verdict::violation, fmt::format("it changes the input '{}'", buffer.name)}};
    }
  }
  Finding finding = contains(case_->accepted, digest) ? Finding() : compare_all();
  finding.digest = digest;
  constexpr std::size_t kMostAccepted = 64;
  if (!finding.rejection && case_->accepted.size() < kMostAccepted && !contains(case_->accepted, digest))
    case_->accepted.push_back(digest);
  return finding;
}

Bits Frame::digest_of_input(const std::string& name) {
  if (!input_digests_.contains(name)) {
    // The original has no slack, but may end within a word: allocations are whole words.
    const Buffer& input = *find_named(case_->inputs, name);
    const Inspect sweep{reinterpret_cast<const Bits*>(input.data()), 0, input.size(), 0, digest_key()};
    input_digests_[name] = device_.sweep(sweep, (input.size() + 7) / 8).digest;
  }
  return input_digests_[name];
}

Finding Frame::compare_all() {
  if (oracle_.task().check) {
    const std::string objection = oracle_.objection(*case_, outputs());
    return objection.empty() ? Finding() : Finding{Rejection{Verdict::wrong, objection}};
  }
  for (const Buffer& output : outputs()) {
    if (Finding finding = compare(output); finding.rejection) return finding;
  }
  return {};
}

Finding Frame::compare(const Buffer& output) {
  const Answer& answer = answer_for(output);
  const std::vector<std::int64_t> extents =
      extents_of(*find_named(oracle_.task().arguments, output.name), oracle_.task().scope_at(shape_));
  const Compare sweep{output.elements(), answer.bounds(), static_cast<Bits>(extents.back()),
                      repeated(poison_, size_of(output.type))};
  const Tally tally = device_.sweep(sweep, output.count);
  if (tally.count == 0) return {};
  const Mismatch first{.output = output.name,
                       .index = unflatten(tally.first, extents),
                       .got = read(output, tally.first),
                       .expected = read(answer.truth, tally.first),
                       .allowed = answer.allowed.block ? read(answer.allowed, tally.first) : 0,
                       .wrong_count = tally.count,
                       .element_count = output.count};
  return {Rejection{Verdict::wrong, explain_mismatch(first, tally, extents, output.type)}, first,
          is_floating(output.type) ? describe_rounding(tally, output.count) : ""};
}

Strings Frame::weaknesses(const CaseRef& inputs) {
  stage(inputs, tensors_, 0);
  for (const Answer& answer : inputs->answers) convert(device_, answer.truth, *find_named(tensors_, answer.truth.name));
  Strings found;
  // One output at a time is faked, with the others right.
  for (const Buffer& output : outputs()) {
    const auto passes = [&] { return !(oracle_.task().check ? compare_all() : compare(output)).rejection; };
    const auto passes_as = [&](double constant) {
      device_.sweep(Fill{output.elements(), Fill::Law::uniform, constant, 0, 0}, output.count);
      return passes();
    };
    std::string fake;
    if (passes_as(0)) fake = "zeros";
    // One number is always a constant, but not one that a kernel could know.
    if (fake.empty() && output.count > 1 && !inputs->answers.empty() && passes_as(answer_for(output).mean))
      fake = "a constant";
    for (const Buffer& input : inputs->inputs) {
      if (!fake.empty() || input.count != output.count) continue;
      convert(device_, input, output);
      if (passes()) fake = fmt::format("a copy of '{}'", input.name);
    }
    if (!fake.empty()) {
      found.push_back(
          fmt::format("the task is weak: at {}, {} would pass for '{}'; change its [inputs], tolerance or check",
                      to_string(shape_), fake, output.name));
    }
    if (!inputs->answers.empty()) convert(device_, answer_for(output).truth, output);
  }
  return found;
}

const Answer& Frame::answer_for(const Buffer& output) const {
  return *std::ranges::find(case_->answers, output.name, [](const Answer& answer) { return answer.truth.name; });
}

double Frame::read(const Buffer& buffer, std::uint64_t index) {
  Bits bits = 0;
  device_.download(&bits, buffer.data() + index * size_of(buffer.type), size_of(buffer.type));
  return decode(buffer.type, bits);
}

Buffers Frame::outputs() const {
  Buffers found = tensors_;
  std::erase_if(found, [](const Buffer& buffer) { return buffer.role == Role::in; });
  return found;
}

}  // namespace hone
