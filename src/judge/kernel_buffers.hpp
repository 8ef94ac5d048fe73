#pragma once

#include "judge/comparison.hpp"

namespace hone {

/// Where a caller has put the tensors, by their names.
struct Placement {
  /// Bytes past the full alignment.
  std::map<std::string, int> offsets;
  /// The outputs that are the inputs which they may be.
  Strings in_place;
};

/// The buffers that kernels see at one shape, one kernel after another. All of each block that is not input is poison:
/// outputs, scratch, and the slack around every buffer.
class KernelBuffers {
 public:
  KernelBuffers(DeviceSession& session, Oracle& oracle, Shape shape, const Placement& placement = {});

  const Shape& shape() const { return shape_; }
  const Buffers& tensors() const { return tensors_; }

  /// Readies `buffers`, which are the tensors and a kernel's scratch, for a run. The poison changes with `turn`.
  void stage(const CaseRef& inputs, const Buffers& buffers, int turn);

  /// Judges the run that followed. Host code, unlike a launch, could have made its inputs writable.
  Finding examine(const Buffers& buffers, bool host_code);

  /// After a failed run, nothing in the buffers can be trusted.
  void spoil() { inputs_loaded_ = false; }

  /// Lets go of the last inputs, whose memory the next may need.
  void forget_case() { case_.reset(); }

  /// Warnings about outputs for which zeros, a constant or a copy of an input would pass.
  Strings weaknesses(const CaseRef& inputs);

 private:
  void load(const Buffer& buffer, std::uint8_t poison);
  Tally inspect(const Buffer& buffer, std::uint8_t poison);
  Bits digest_of_input(const std::string& name);
  Buffers outputs() const;

  Device& device_;
  Oracle& oracle_;
  Shape shape_;
  Buffers tensors_;
  /// For each output that is in place, its input; and those inputs, which have no memory of their own.
  std::map<std::string, std::string> input_within_;
  Strings aliases_;

  CaseRef case_;
  std::uint8_t poison_ = 0;
  /// The read-only inputs stay loaded from run to run.
  bool inputs_loaded_ = false;
  std::uint8_t input_poison_ = 0;
  std::map<std::string, Bits> input_digests_;
};

}  // namespace hone
