#include "backend/cuda/late_stream.hpp"

#include <algorithm>

namespace hone {

LateStream::LateStream() {
  check_cuda(driver().cuStreamCreate(stream_.slot(), CU_STREAM_NON_BLOCKING), "create a stream");
}

void LateStream::stand_in_for(std::vector<Placed>& buffers) {
  stand_ins_.clear();
  for (Placed& buffer : buffers) {
    if (buffer.size > 0)
      buffer.start = stand_ins_.emplace_back(StandIn{buffer, allocate_on_device(buffer.size)}).block->address;
  }
}

void LateStream::clear() const {
  for (const auto& [real, block] : stand_ins_)
    check_cuda(driver().cuMemsetD8Async(device_pointer(block->address), 0, real.size, get()), "set memory");
  check_cuda(driver().cuCtxSynchronize(), "set memory");
}

void LateStream::fill() const {
  for (const auto& [real, block] : stand_ins_) copy(block->address, real.start, real.size);
}

/// The ends go first: a kernel that is still running on another stream writes them last.
void LateStream::read_back() const {
  constexpr std::size_t kEndBytes = 1024;
  for (const bool ends : {true, false}) {
    for (const auto& [real, block] : stand_ins_) {
      const std::size_t split = real.size - std::min(real.size, kEndBytes);
      const std::size_t from = ends ? split : 0;
      if (real.writable) copy(real.start + from, block->address + from, ends ? real.size - split : split);
    }
  }
}

/// If a kernel has faulted, the next wait for the device reports it.
void LateStream::copy(std::byte* to, const std::byte* from, std::size_t size) const {
  driver().cuMemcpyDtoDAsync(device_pointer(to), device_pointer(from), size, get());
}

}  // namespace hone
