#pragma once

#include "task/input_rule.hpp"
#include "worker/buffer.hpp"

namespace hone {

/// An input whose values come from a file. They vary from set to set, so that no kernel gains by remembering them, but
/// only in ways that keep what a kernel may rely on: their range, their order if they are sorted, and equal values.
class FileInput {
 public:
  explicit FileInput(std::shared_ptr<const StoredTensor> stored);

  /// Such values may be indices, or counts of the entries of another file.
  bool holds_whole_numbers() const { return whole_numbers_; }

  /// False for evenly spaced integers, such as positions, which have no other arrangement in order.
  bool can_vary() const { return !whole_numbers_ || !evenly_spaced_; }

  /// At sizes other than the file's, its values repeat.
  void load(Device& device, const Buffer& input) const;

  /// Real numbers each move by up to a sixteenth. Whole numbers are rotated by rows or, if sorted, their gaps are.
  void load_varied(Device& device, const Buffer& input, std::uint64_t seed) const;

 private:
  std::string rotated(std::uint64_t seed) const;
  std::string with_gaps_rotated(std::uint64_t seed) const;

  std::shared_ptr<const StoredTensor> stored_;
  Bits count_;
  double low_ = infinity();
  double high_ = -infinity();
  bool sorted_ = true;
  bool evenly_spaced_ = true;
  bool whole_numbers_ = true;
};

}  // namespace hone
