#pragma once

#include <span>

#include "backend/opencl/context.hpp"
#include "backend/runner.hpp"

namespace hone {

/// A buffer's copy on the device. It holds the buffer's whole block, so that the judge sees writes to the slack, between
/// two margins that stand in for the unmapped pages around a mapping. An exact copy has neither.
class Mirror {
 public:
  Mirror(const OpenClContext& context, const Placed& buffer);

  /// Whether it can serve this buffer too.
  bool fits(const Placed& buffer) const;

  /// The buffer alone, as a kernel takes it.
  cl_mem argument() const { return part_ ? part_.get() : whole_.get(); }

  void copy_in(const Placed& buffer) const;

  /// Throws `KernelFailure` if a margin or an input has changed.
  void copy_out(const Placed& buffer) const;

 private:
  void write(std::size_t at, std::span<const std::byte> bytes) const;
  void read(std::size_t at, std::span<std::byte> bytes) const;

  /// The first place in `bytes` where the device's memory from `at` on differs, or their size.
  std::size_t first_change(std::size_t at, std::span<const std::byte> bytes) const;

  cl_command_queue queue_;
  std::size_t block_size_;
  std::size_t buffer_size_;
  std::size_t margin_ = 0;
  ClBuffer whole_;
  ClBuffer part_;
};

}  // namespace hone
