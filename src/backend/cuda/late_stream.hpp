#pragma once

#include <vector>

#include "backend/cuda/driver.hpp"
#include "backend/runner.hpp"

namespace hone {

/// A stream that does not wait for the default one, with stand-ins for a call's buffers that are filled and read back
/// on it alone. See `Runner::delay_inputs`.
class LateStream {
 public:
  LateStream();

  CUstream get() const { return stream_.get(); }

  /// Points the buffers at new stand-ins.
  void stand_in_for(std::vector<Placed>& buffers);

  /// Clears the stand-ins, and waits for that. Work that starts too early then finds zeros, which are safe as indices.
  void clear() const;

  /// Queues the copies into the stand-ins. They also overwrite what was written too early.
  void fill() const;

  /// Queues the copies out of them.
  void read_back() const;

 private:
  struct StandIn {
    Placed real;
    std::unique_ptr<Block> block;
  };

  void copy(std::byte* to, const std::byte* from, std::size_t size) const;

  OwnedStream stream_;
  std::vector<StandIn> stand_ins_;
};

}  // namespace hone
