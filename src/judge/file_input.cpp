#include "judge/file_input.hpp"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

void tile(Device& device, const Buffer& input, const std::string& bytes) {
  std::size_t done = std::min(bytes.size(), input.size());
  device.upload(input.data(), bytes.data(), done);
  for (; done < input.size(); done *= 2)
    device.copy(input.data() + done, input.data(), std::min(done, input.size() - done));
}

/// From 1 to `count - 1`, so that a rotation by it changes something.
Bits some_shift(std::uint64_t seed, Bits count) { return count > 1 ? 1 + seed % (count - 1) : 0; }

}  // namespace

FileInput::FileInput(std::shared_ptr<const StoredTensor> stored)
    : stored_(std::move(stored)), count_(stored_->bytes.size() / size_of(stored_->type)) {
  const Elements values{const_cast<char*>(stored_->bytes.data()), stored_->type};
  for (Bits i = 0; i < count_; ++i) {
    const double value = values.get(i);
    if (!is_finite(value)) continue;
    sorted_ = sorted_ && value >= high_;
    evenly_spaced_ = evenly_spaced_ && sorted_ && (i < 2 || value - high_ == values.get(1) - values.get(0));
    whole_numbers_ = whole_numbers_ && value == std::rint(value);
    low_ = std::min(low_, value);
    high_ = std::max(high_, value);
  }
  if (evenly_spaced_ && is_floating(values.type)) whole_numbers_ = false;
}

void FileInput::load(Device& device, const Buffer& input) const { tile(device, input, stored_->bytes); }

void FileInput::load_varied(Device& device, const Buffer& input, std::uint64_t seed) const {
  if (whole_numbers_) return tile(device, input, sorted_ ? with_gaps_rotated(seed) : rotated(seed));
  load(device, input);
  constexpr double kLargestMove = 1.0 / 16;
  Perturbation jitter{.seed = seed, .type = input.type};
  if (sorted_) jitter.common = -kLargestMove * (1 + to_fraction(seed)) / 2;
  if (!sorted_) jitter.by_value = kLargestMove;
  if (low_ < high_) std::tie(jitter.low, jitter.high) = std::pair(low_, high_);
  device.sweep(Perturb{input.elements(), input.elements(), 1, jitter}, input.count);
}

std::string FileInput::rotated(std::uint64_t seed) const {
  // It is not sorted, so some extent is above 1.
  const auto rows = static_cast<Bits>(*std::ranges::find_if(stored_->extents, [](std::int64_t n) { return n > 1; }));
  std::string bytes = stored_->bytes;
  std::ranges::rotate(bytes, bytes.begin() + static_cast<std::ptrdiff_t>(bytes.size() / rows * some_shift(seed, rows)));
  return bytes;
}

std::string FileInput::with_gaps_rotated(std::uint64_t seed) const {
  std::string bytes = stored_->bytes;
  const Elements from{const_cast<char*>(stored_->bytes.data()), stored_->type};
  const Elements to{bytes.data(), stored_->type};
  for (Bits i = 1; i + 1 < count_; ++i) {
    const Bits gap = (i - 1 + some_shift(seed, count_ - 1)) % (count_ - 1);
    if (is_floating(to.type)) to.set(i, to.get(i - 1) + (from.get(gap + 1) - from.get(gap)));
    if (!is_floating(to.type)) to.set_bits(i, to.bits(i - 1) + (from.bits(gap + 1) - from.bits(gap)));
  }
  return bytes;
}

}  // namespace hone
